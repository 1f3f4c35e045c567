package lsp

import (
	"go.lsp.dev/protocol"

	"dagc/compiler/internal/symbols"
)

// symbolStyle is how an editor displays one kind of symbol.
type symbolStyle struct {
	completionKind protocol.CompletionItemKind
	symbolKind     protocol.SymbolKind
	// tokenType is its type of semantic token, or "".
	tokenType string
	// sortRank orders completions, the most local symbols first.
	sortRank int
}

func getSymbolStyle(kind symbols.Kind) symbolStyle {
	switch kind {
	case symbols.Choice:
		return symbolStyle{protocol.CompletionItemKindEnumMember, protocol.SymbolKindEnumMember, "", 0}
	case symbols.Parameter:
		return symbolStyle{protocol.CompletionItemKindVariable, protocol.SymbolKindVariable, "parameter", 1}
	case symbols.Field:
		return symbolStyle{protocol.CompletionItemKindField, protocol.SymbolKindField, "property", 1}
	case symbols.Param:
		return symbolStyle{protocol.CompletionItemKindField, protocol.SymbolKindProperty, "parameter", 1}
	case symbols.Let, symbols.Define, symbols.Pool:
		return symbolStyle{protocol.CompletionItemKindConstant, protocol.SymbolKindConstant, "variable", 2}
	case symbols.Asset:
		return symbolStyle{protocol.CompletionItemKindEvent, protocol.SymbolKindEvent, "variable", 2}
	case symbols.Task, symbols.Template:
		return symbolStyle{protocol.CompletionItemKindFunction, protocol.SymbolKindFunction, "function", 2}
	case symbols.Group:
		return symbolStyle{protocol.CompletionItemKindClass, protocol.SymbolKindClass, "function", 2}
	case symbols.Type:
		return symbolStyle{protocol.CompletionItemKindStruct, protocol.SymbolKindStruct, "type", 2}
	case symbols.Dag, symbols.Module:
		return symbolStyle{protocol.CompletionItemKindModule, protocol.SymbolKindModule, "namespace", 3}
	case symbols.File:
		return symbolStyle{protocol.CompletionItemKindFile, protocol.SymbolKindFile, "", 3}
	case symbols.Key:
		return symbolStyle{protocol.CompletionItemKindProperty, protocol.SymbolKindKey, "property", 3}
	case symbols.Builtin:
		return symbolStyle{protocol.CompletionItemKindVariable, protocol.SymbolKindVariable, "variable", 4}
	case symbols.Function:
		return symbolStyle{protocol.CompletionItemKindFunction, protocol.SymbolKindFunction, "function", 5}
	}
	return symbolStyle{protocol.CompletionItemKindKeyword, protocol.SymbolKindMethod, "", 6}
}
