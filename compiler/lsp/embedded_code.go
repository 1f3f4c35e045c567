package lsp

import (
	"context"

	"dagc/compiler"
	"dagc/lang/diag"
)

// embeddedCheck is the result of Options.CheckEmbeddedCode for one compilation of a file.
type embeddedCheck struct {
	unit        *compiler.Unit
	diagnostics diag.List
}

// embeddedCheckState tracks the calls of Options.CheckEmbeddedCode, which run one at a time in the background.
type embeddedCheckState struct {
	// embeddedChecks contains the last result for each open file.
	embeddedChecks map[string]embeddedCheck
	// pendingEmbeddedCheck is nil unless a check is running.
	pendingEmbeddedCheck chan embeddedCheck
}

// findUncheckedUnit returns an open unit for which a check can start now, or nil.
func (w *workspace) findUncheckedUnit() *compiler.Unit {
	if w.CheckEmbeddedCode == nil || w.pendingEmbeddedCheck != nil {
		return nil
	}
	for path := range w.openDocuments {
		if u := w.units[path]; u != nil && w.embeddedChecks[path].unit != u {
			return u
		}
	}
	return nil
}

func (w *workspace) startEmbeddedCheck(ctx context.Context) {
	u := w.findUncheckedUnit()
	if u == nil {
		return
	}
	result := make(chan embeddedCheck, 1)
	w.pendingEmbeddedCheck = result
	go func() {
		check := embeddedCheck{unit: u}
		if err := recoverPanic(func() { check.diagnostics = w.CheckEmbeddedCode(ctx, u) }); err != nil {
			check.diagnostics.Errorf(u.Syntax.Source.Span(0, 0), "internal-error", "%v", err)
		}
		result <- check
	}()
}

func (w *workspace) applyEmbeddedCheck(check embeddedCheck) {
	w.pendingEmbeddedCheck = nil
	w.embeddedChecks[check.unit.Path] = check
	w.diagnosticsChanged = w.diagnosticsChanged || len(check.diagnostics) > 0
}

// collectEmbeddedDiagnostics returns the results for the current compilations of the open files, and drops the others.
func (w *workspace) collectEmbeddedDiagnostics() (diagnostics diag.List) {
	for path, check := range w.embeddedChecks {
		if w.openDocuments[path] == nil || w.units[path] != check.unit {
			delete(w.embeddedChecks, path)
		} else {
			diagnostics = append(diagnostics, check.diagnostics...)
		}
	}
	return diagnostics
}
