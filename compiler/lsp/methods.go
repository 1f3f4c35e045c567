package lsp

import (
	"go.lsp.dev/jsonrpc2"
	"go.lsp.dev/protocol"
	"go.lsp.dev/uri"
)

// handler handles one method, given its parameters as JSON.
type handler func(params []byte) (any, error)

func newRequestHandler[Params, Result any](handle func(*Params) (Result, error)) handler {
	return func(data []byte) (any, error) {
		var params Params
		if err := protocol.Unmarshal(data, &params); err != nil {
			return nil, jsonrpc2.Errorf(jsonrpc2.InvalidParams, "%v", err)
		}
		return handle(&params)
	}
}

func newNotificationHandler[Params any](handle func(*Params) error) handler {
	return newRequestHandler(func(params *Params) (any, error) { return nil, handle(params) })
}

func newParameterlessHandler(handle func()) handler {
	return func([]byte) (any, error) {
		handle()
		return nil, nil
	}
}

// newCursorHandler returns the handler of a request that needs only a document and a position in it.
func (s *server) newCursorHandler[Result any](handle func(cursor) Result) handler {
	return newRequestHandler(func(p *protocol.TextDocumentPositionParams) (result Result, err error) {
		cur, err := s.resolveCursor(*p)
		if err != nil {
			return result, err
		}
		return handle(cur), nil
	})
}

// newRequestError returns the error for a well-formed request that cannot be fulfilled. Editors display it.
func newRequestError(format string, args ...any) error {
	return jsonrpc2.Errorf(jsonrpc2.Code(protocol.LSPErrorCodesRequestFailed), format, args...)
}

func (s *server) buildHandlers() map[string]handler {
	return map[string]handler{
		protocol.MethodInitialize:  newRequestHandler(s.initialize),
		protocol.MethodInitialized: newParameterlessHandler(s.registerFileWatcher),
		protocol.MethodShutdown:    newParameterlessHandler(func() { s.phase = phaseShutDown }),

		protocol.MethodTextDocumentDidOpen:                newNotificationHandler(s.didOpen),
		protocol.MethodTextDocumentDidChange:              newNotificationHandler(s.didChange),
		protocol.MethodTextDocumentDidClose:               newNotificationHandler(s.didClose),
		protocol.MethodTextDocumentDidSave:                newParameterlessHandler(s.pollDisk),
		protocol.MethodWorkspaceDidChangeWatchedFiles:     newNotificationHandler(s.didChangeFiles),
		protocol.MethodWorkspaceDidChangeWorkspaceFolders: newNotificationHandler(s.didChangeRoots),

		protocol.MethodTextDocumentCompletion:         s.newCursorHandler(s.complete),
		protocol.MethodTextDocumentSignatureHelp:      s.newCursorHandler(s.signatureHelp),
		protocol.MethodTextDocumentHover:              s.newCursorHandler(s.hover),
		protocol.MethodTextDocumentDefinition:         s.newCursorHandler(s.findDefinitions),
		protocol.MethodTextDocumentDocumentHighlight:  s.newCursorHandler(listHighlights),
		protocol.MethodTextDocumentReferences:         newRequestHandler(s.handleReferences),
		protocol.MethodTextDocumentPrepareRename:      newRequestHandler(s.prepareRename),
		protocol.MethodTextDocumentRename:             newRequestHandler(s.rename),
		protocol.MethodTextDocumentCodeAction:         newRequestHandler(s.handleCodeAction),
		protocol.MethodTextDocumentDocumentSymbol:     s.newCursorHandler(listDocumentSymbols),
		protocol.MethodWorkspaceSymbol:                newRequestHandler(s.searchWorkspaceSymbols),
		protocol.MethodTextDocumentFoldingRange:       s.newCursorHandler(listFoldingRanges),
		protocol.MethodTextDocumentSemanticTokensFull: s.newCursorHandler(buildSemanticTokens),
		protocol.MethodTextDocumentFormatting:         s.newCursorHandler(formatDocument),
		"dagc/graph":                                  newRequestHandler(s.renderGraphs),
	}
}

func (s *server) initialize(p *protocol.InitializeParams) (*protocol.InitializeResult, error) {
	s.phase = phaseServing
	if c := p.Capabilities.TextDocument; c != nil && c.Completion != nil && c.Completion.CompletionItem != nil {
		s.supportsSnippets = isTrue(c.Completion.CompletionItem.SnippetSupport)
	}
	if c := p.Capabilities.Workspace; c != nil && c.DidChangeWatchedFiles != nil {
		s.supportsFileWatching = isTrue(c.DidChangeWatchedFiles.DynamicRegistration)
	}
	s.updateRoots(getRoots(p), nil)

	enabled := protocol.Boolean(true)
	return &protocol.InitializeResult{
		ServerInfo: protocol.ServerInfo{Name: "dagc", Version: protocol.NewOptional(s.Version)},
		Capabilities: protocol.ServerCapabilities{
			PositionEncoding:      protocol.PositionEncodingKindUTF16,
			TextDocumentSync:      &protocol.TextDocumentSyncOptions{OpenClose: new(true), Change: new(protocol.TextDocumentSyncKindIncremental), Save: enabled},
			CompletionProvider:    &protocol.CompletionOptions{TriggerCharacters: []string{".", "@", `"`}},
			SignatureHelpProvider: &protocol.SignatureHelpOptions{TriggerCharacters: []string{"(", ","}},
			RenameProvider:        &protocol.RenameOptions{PrepareProvider: new(true)},
			CodeActionProvider:    &protocol.CodeActionOptions{CodeActionKinds: []protocol.CodeActionKind{protocol.CodeActionKindQuickFix, protocol.CodeActionKindSourceFixAll}},
			SemanticTokensProvider: &protocol.SemanticTokensOptions{
				Legend: protocol.SemanticTokensLegend{TokenTypes: tokenTypes, TokenModifiers: tokenModifiers}, Full: enabled,
			},
			Workspace: &protocol.WorkspaceOptions{
				WorkspaceFolders: &protocol.WorkspaceFoldersServerCapabilities{Supported: new(true), ChangeNotifications: enabled},
			},
			HoverProvider: enabled, DefinitionProvider: enabled, ReferencesProvider: enabled, DocumentHighlightProvider: enabled,
			DocumentSymbolProvider: enabled, WorkspaceSymbolProvider: enabled, FoldingRangeProvider: enabled, DocumentFormattingProvider: enabled,
		},
	}, nil
}

// getRoots returns the editor's workspace folders, or its root if it sends no list.
//
//nolint:staticcheck // The protocol has replaced these fields, and editors still send them.
func getRoots(p *protocol.InitializeParams) []protocol.WorkspaceFolder {
	roots, _ := p.WorkspaceFolders.Get()
	switch path, _ := p.RootPath.Get(); {
	case len(roots) > 0:
		return roots
	case p.RootURI != nil:
		return []protocol.WorkspaceFolder{{URI: *p.RootURI}}
	case path != "":
		return []protocol.WorkspaceFolder{{URI: uri.File(path)}}
	}
	return nil
}

func isTrue(flag *bool) bool { return flag != nil && *flag }
