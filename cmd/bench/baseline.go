package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// baselineCommit is release 0.1.1, against which the targets of the served workloads are set.
const baselineCommit = "361f190"

// buildBaseline builds baselineCommit under tempDir, and returns the path of the binary. The path is empty if the
// working directory is not in a clone that has that commit.
func buildBaseline(tempDir string) (string, error) {
	root, err := exec.Command("git", "rev-parse", "--show-toplevel").Output()
	if err != nil || exec.Command("git", "cat-file", "-e", baselineCommit+"^{commit}").Run() != nil {
		return "", nil //nolint:nilerr // The baseline is optional, like a competitor.
	}
	sourceDir := filepath.Join(tempDir, "baseline")
	archivePath := filepath.Join(sourceDir, "source.tar")
	if err := os.Mkdir(sourceDir, 0o700); err != nil {
		return "", err
	}
	for _, args := range [][]string{
		{"git", "-C", string(root[:len(root)-1]), "archive", "--output", archivePath, baselineCommit},
		{"tar", "-C", sourceDir, "-xf", archivePath},
	} {
		if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("extracting commit %s: %w\n%s", baselineCommit, err, output)
		}
	}
	path := filepath.Join(tempDir, "dagc-"+baselineCommit)
	return path, buildProgram(sourceDir, "./cmd/dagc", path)
}

// buildProgram builds the package packagePath of the module in moduleDir, without cgo, as a release does.
func buildProgram(moduleDir, packagePath, outputPath string) error {
	build := exec.Command("go", "build", "-buildvcs=false", "-o", outputPath, packagePath)
	build.Dir = moduleDir
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	build.Stderr = os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building %s: %w", filepath.Base(outputPath), err)
	}
	return nil
}
