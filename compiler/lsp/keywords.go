package lsp

import (
	"strings"

	"go.lsp.dev/protocol"

	"dagc/compiler/internal/symbols"
	"dagc/lang"
	"dagc/spec/ir"
)

// blockKind is a set of the kinds of block.
type blockKind uint8

const (
	inFile blockKind = 1 << iota
	inDag
	inGroup
	inTest
	// inKeys is a block that contains only keys.
	inKeys
)

func classifyBlock(owner lang.Stmt) blockKind {
	switch owner := owner.(type) {
	case nil:
		return inFile
	case *lang.DagDecl:
		return inDag
	case *lang.TestDecl:
		return inTest
	case *lang.TaskDecl:
		if owner.Group {
			return inGroup
		}
	}
	return inKeys
}

const (
	inBody           = inDag | inGroup
	inFileOrBody     = inFile | inBody
	namedBodySnippet = "${1:name} {\n\t$0\n}"
)

// statementKeywords lists each keyword with the blocks that allow it and the snippet that follows it.
var statementKeywords = []struct {
	word    string
	blocks  blockKind
	snippet string
}{
	{"dag", inFile, namedBodySnippet},
	{"@task", inFileOrBody, namedBodySnippet},
	{"@group", inFileOrBody, namedBodySnippet},
	{"import", inFile, `"$1"`},
	{"define", inFile, "${1:name}: ${2:string} = $0"},
	{"pool", inFile, "${1:name} { slots = $0 }"},
	{"test", inFile, "\"$1\" for $2 {\n\t$0\n}"},
	{"param", inDag, "${1:name}: ${2:string} = $0"},
	{"defaults", inBody, "{ $0 }"},
	{"return", inGroup, ""},
	{"let", inFileOrBody, "${1:name} = $0"},
	{"type", inFileOrBody, "${1:Name} = $0"},
	{"asset", inFileOrBody, `${1:name} = "$2"`},
	{"for", inFileOrBody, "${1:item} in $2 {\n\t$0\n}"},
	{"if", inFileOrBody, "$1 {\n\t$0\n}"},
	{"mock", inTest, "$1 = $0"},
	{"real", inTest, ""},
	{"fail", inTest, ""},
	{"assert", inTest, ""},
}

func (c *completer) addKeywords(block blockKind) {
	for _, s := range statementKeywords {
		if s.blocks&block != 0 {
			c.addKeyword(s.word, s.snippet)
		}
	}
}

// addDecorators completes what follows `@`, or only the roles that follow `@task.`.
func (c *completer) addDecorators(rolesOnly bool) {
	prefix, snippet := "", namedBodySnippet
	if line, _, _ := strings.Cut(c.source.Text[c.replacedSpan.End:], "\n"); strings.TrimSpace(line) != "" {
		snippet = "" // The declaration is already there.
	}
	if !rolesOnly {
		prefix = "task."
		c.addKeyword("task", snippet)
		c.addKeyword("group", snippet)
	}
	for _, role := range ir.Roles {
		c.addKeyword(prefix+string(role), snippet)
	}
}

func (c *completer) addKeyword(word, snippet string) {
	if snippet == "" || !c.supportsSnippets {
		c.addItem(symbols.Symbol{Name: word}, word)
	} else if item := c.addItem(symbols.Symbol{Name: word}, word+" "+snippet); item != nil {
		item.InsertTextFormat = protocol.InsertTextFormatSnippet
	}
}
