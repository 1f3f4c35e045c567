// Package editors contains the support for VS Code, Neovim and Helix. Its only Go code is this test of the
// extension; a script in cmd/e2e tests Neovim.
package editors

import (
	"archive/zip"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"dagc/spec/testutil/testenv"
)

func TestVSCodeExtension_PassesGrammarTestsAndPackages(t *testing.T) {
	npm, dir := testenv.RequireProgram(t, "install Node.js 26, with npm", "npm"), t.TempDir()
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	copyExtension(t, dir)
	runNpm := func(t *testing.T, args ...string) {
		t.Helper()
		cmd := exec.Command(npm, args...)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "DAGC_EXAMPLES="+examples)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("npm %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
	runNpm(t, "ci", "--prefer-offline", "--no-audit", "--no-fund")

	t.Run("grammar", func(t *testing.T) { runNpm(t, "test") })
	t.Run("package", func(t *testing.T) {
		runNpm(t, "run", "package")
		vsix, err := zip.OpenReader(filepath.Join(dir, "dagc.vsix"))
		if err != nil {
			t.Fatal(err)
		}
		defer vsix.Close()
		for name, expected := range map[string]bool{
			"package.json": true, "extension.js": true, "preview.js": true, "dag.tmLanguage.json": true, "language-configuration.json": true,
			"node_modules/vscode-languageclient/lib/node/main.js": true, "node_modules/vscode-textmate": false, "test": false,
		} {
			if _, err := fs.Stat(vsix, "extension/"+name); (err == nil) != expected {
				t.Errorf("is %s in the package? expected %t", name, expected)
			}
		}
	})
}

// copyExtension copies the extension's sources to targetDir, without node_modules.
func copyExtension(t *testing.T, targetDir string) {
	t.Helper()
	err := fs.WalkDir(os.DirFS("vscode"), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == "node_modules":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(targetDir, name), 0o700)
		}
		data, err := os.ReadFile(filepath.Join("vscode", name))
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(targetDir, name), data, 0o600)
	})
	if err != nil {
		t.Fatal(err)
	}
}
