package mcpserver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"dagc/compiler/explain"
	"dagc/lang/diag"
)

// maxDiagnostics bounds the diagnostics that check_file prints.
const maxDiagnostics = 50

func (t toolSet) addSourceTools() {
	t.addTool(newReadOnlyTool("check_file", "Find the errors and warnings in a .dag file or a directory, without running anything."), t.checkFile)
	t.addTool(newReadOnlyTool("explain_diagnostic", "Explain the code of an error or a warning, with its fix."), explainDiagnostic)
}

type checkInput struct {
	Path string `json:"path" jsonschema:"a .dag file or a directory, absolute or relative to the project directory"`
}

func (t toolSet) checkFile(_ context.Context, in checkInput) (string, error) {
	path, err := resolveSourcePath(t.config.Dir, in.Path)
	if err != nil {
		return "", err
	}
	result, err := t.config.Loader.Check(path)
	if err != nil {
		return "", err
	}
	diagnostics := result.Diagnostics
	var text strings.Builder
	fmt.Fprintf(&text, "files: %d, errors: %d, warnings: %d\n", result.Files, diagnostics.Count(diag.Error), diagnostics.Count(diag.Warning))
	if len(diagnostics) > maxDiagnostics {
		fmt.Fprintf(&text, "These are the first %d.\n", maxDiagnostics)
		diagnostics = diagnostics[:maxDiagnostics]
	}
	err = diag.WriteText(&text, diagnostics, false)
	return text.String(), err
}

// resolveSourcePath returns the absolute path of a .dag file or a directory in dir. It rejects any other file, whose
// lines the diagnostics would quote.
func resolveSourcePath(dir, path string) (string, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return "", err
	}
	root, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(root, target); err != nil || !filepath.IsLocal(relative) {
		return "", fmt.Errorf("%s is outside the project directory %s", path, dir)
	}
	if info, err := os.Stat(target); err != nil || !info.IsDir() && filepath.Ext(target) != ".dag" {
		return "", fmt.Errorf("%s is neither a .dag file nor a directory", path)
	}
	return path, nil
}

type explainInput struct {
	Code string `json:"code" jsonschema:"the code in the brackets of a diagnostic, such as unknown-name"`
}

func explainDiagnostic(_ context.Context, in explainInput) (string, error) {
	entry, ok := explain.Lookup(in.Code)
	if !ok {
		return "", fmt.Errorf("there is no code %q; the codes are %s", in.Code, strings.Join(explain.Codes(), ", "))
	}
	return fmt.Sprintf("%s[%s]\n\n%s", entry.Severity, entry.Code, entry.Text()), nil
}
