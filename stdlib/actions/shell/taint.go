package shell

import (
	"cmp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// unknownText represents text that contains no interpolation and is not known at compile time.
const unknownText = "_"

// processSubstitutionPrefix starts the text of a <(…), and is followed by the command's output.
const processSubstitutionPrefix = "/dev/fd/"

// recordDeclarations records the variables, attributes and functions that node declares.
func (s *taintScanner) recordDeclarations(node syntax.Node) bool {
	switch node := node.(type) {
	case *syntax.FuncDecl:
		if node.Name != nil {
			s.functions[node.Name.Value] = node.Body
		}
	case *syntax.Assign:
		if node.Name != nil {
			s.recordAssignment(node.Name.Value, s.expandAssignment(node))
		} else if name, text, ok := strings.Cut(s.expandWord(node.Value), "="); ok {
			s.recordAssignment(name, text)
		}
	case *syntax.WordIter:
		s.recordAssignment(node.Name.Value, strings.Join(s.expandWords(node.Items), " "))
	case *syntax.DeclClause:
		for _, a := range node.Args {
			if a.Name != nil && node.Variant.Value != "export" {
				s.attributes[a.Name.Value] += s.getDeclarationOptions(node)
			}
		}
	}
	return true
}

// recordAssignment adds text to the possible values of the variable name.
func (s *taintScanner) recordAssignment(name, text string) {
	taintedText := s.variables[name]
	if !hasPlaceholder(text) || strings.Contains(taintedText, text) {
		return
	}
	taintedText = strings.TrimPrefix(taintedText+" "+text, " ")
	if len(taintedText) > 1024 { // Bounds the exponential growth of a repeated x=$x$x.
		indexes := s.findTainted(taintedText)
		slices.Sort(indexes)
		taintedText = ""
		for _, index := range slices.Compact(indexes) {
			taintedText += formatPlaceholder(index)
		}
	}
	s.variables[name] = taintedText
}

func (s *taintScanner) expandAssignment(a *syntax.Assign) string {
	if a.Array == nil {
		return s.expandWord(a.Value)
	}
	texts := make([]string, len(a.Array.Elems))
	for i, elem := range a.Array.Elems {
		texts[i] = s.expandWord(elem.Value)
	}
	return strings.Join(texts, " ")
}

// getDeclarationOptions returns the option letters of a declaration.
func (s *taintScanner) getDeclarationOptions(d *syntax.DeclClause) (letters string) {
	for _, a := range d.Args {
		if option := s.expandWord(a.Value); a.Naked && strings.HasPrefix(option, "-") {
			letters += option[1:]
		}
	}
	return letters
}

func (s *taintScanner) expandWords(words []*syntax.Word) []string {
	texts := make([]string, len(words))
	for i, word := range words {
		texts[i] = s.expandWord(word)
	}
	return texts
}

// expandWord returns the expanded text of word, which may be nil.
func (s *taintScanner) expandWord(word *syntax.Word) string {
	if word == nil {
		return ""
	}
	return s.expandParts(word.Parts, "")
}

// expandParts expands the parts of a word. A backslash escapes only the characters in escapable, or any
// character if escapable is empty.
func (s *taintScanner) expandParts(parts []syntax.WordPart, escapable string) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(unescape(part.Value, escapable))
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(s.expandParts(part.Parts, "$`\\\""))
		case *syntax.ParamExp:
			text.WriteString(s.expandParameter(part))
		case *syntax.CmdSubst:
			text.WriteString(cmp.Or(s.getStdout(part.Stmts...), unknownText))
		case *syntax.ProcSubst:
			text.WriteString(processSubstitutionPrefix + s.getStdout(part.Stmts...))
		default:
			text.WriteString(unknownText)
		}
	}
	return text.String()
}

func unescape(text, escapable string) string {
	var out []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (escapable == "" || strings.IndexByte(escapable, text[i+1]) >= 0) {
			i++
		}
		out = append(out, text[i])
	}
	return string(out)
}

func (s *taintScanner) expandParameter(e *syntax.ParamExp) string {
	if e.Param == nil || e.Length || getTransformation(e) == "Q" {
		return unknownText
	}
	if e.Param.Value == "SHELL" || e.Param.Value == "BASH" {
		return "sh"
	}
	text := s.variables[e.Param.Value]
	if e.Exp != nil && strings.ContainsAny(e.Exp.Op.String(), "-+=") {
		text += s.expandWord(e.Exp.Word)
	}
	if e.Repl != nil {
		text += s.expandWord(e.Repl.With)
	}
	if !hasPlaceholder(text) {
		return unknownText
	}
	return text
}

// getTransformation returns the X of ${name@X}.
func getTransformation(e *syntax.ParamExp) string {
	if e.Exp == nil || e.Exp.Op != syntax.OtherParamOps || e.Exp.Word == nil {
		return ""
	}
	return e.Exp.Word.Lit()
}

// expandOperands returns the text of the words of an arithmetic or test expression.
func (s *taintScanner) expandOperands(root syntax.Node) (text string) {
	syntax.Walk(root, func(node syntax.Node) bool {
		word, isWord := node.(*syntax.Word)
		if isWord {
			text += s.expandWord(word) + " "
		}
		return !isWord
	})
	return text
}

func isPipe(b *syntax.BinaryCmd) bool { return b.Op == syntax.Pipe || b.Op == syntax.PipeAll }

// getStdin returns the text that the redirections of stmt supply as standard input.
func (s *taintScanner) getStdin(stmt *syntax.Stmt) (text string) {
	for _, r := range stmt.Redirs {
		switch {
		case r.Op == syntax.WordHdoc:
			text = s.expandWord(r.Word)
		case r.Op == syntax.RdrIn:
			if output, ok := strings.CutPrefix(s.expandWord(r.Word), processSubstitutionPrefix); ok {
				text = output
			}
		case r.Hdoc == nil:
		case isLiteralHeredoc(r):
			text = r.Hdoc.Lit()
		default:
			text = s.expandParts(r.Hdoc.Parts, "$`\\")
		}
	}
	return text
}

// getStdout returns the part of the standard output of stmts that comes from their own words.
func (s *taintScanner) getStdout(stmts ...*syntax.Stmt) string {
	var lines []string
	for _, stmt := range stmts {
		lines = append(lines, s.getStatementStdout(stmt, ""))
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// getStatementStdout returns the part of the standard output of stmt that comes from its words or from
// pipedText.
func (s *taintScanner) getStatementStdout(stmt *syntax.Stmt, pipedText string) string {
	switch cmd := stmt.Cmd.(type) {
	case *syntax.Block:
		return s.getStdout(cmd.Stmts...)
	case *syntax.Subshell:
		return s.getStdout(cmd.Stmts...)
	case *syntax.BinaryCmd:
		if isPipe(cmd) {
			return s.getStatementStdout(cmd.Y, s.getStatementStdout(cmd.X, pipedText))
		}
		return s.getStdout(cmd.X, cmd.Y)
	case *syntax.CallExpr:
		if len(cmd.Args) == 0 {
			return ""
		}
		switch cmd.Args[0].Lit() {
		case "echo":
			return strings.Join(s.expandWords(cmd.Args[1:]), " ")
		case "printf":
			return simulatePrintf(s.expandWords(cmd.Args[1:]))
		case "cat", "tee":
			return pipedText + s.getStdin(stmt)
		}
	}
	return ""
}

// simulatePrintf approximates the output of printf for args, the format and its arguments, closely enough to
// locate their interpolations. Only %s and %b output an argument unchanged.
func simulatePrintf(args []string) string {
	if len(args) == 0 || !strings.Contains(args[0], "%") {
		return strings.Join(args, " ")
	}
	var out strings.Builder
	format, remainingArgs := strings.NewReplacer("%%", "", `\n`, "\n").Replace(args[0]), args[1:]
	for hasMore := true; hasMore; hasMore = len(remainingArgs) > 0 && strings.Contains(format, "%") {
		for i, piece := range strings.Split(format, "%") {
			piece = strings.TrimLeft(piece, "-+#.0123456789")
			if i > 0 && len(remainingArgs) > 0 {
				if strings.HasPrefix(piece, "s") || strings.HasPrefix(piece, "b") {
					piece = remainingArgs[0] + piece[1:]
				}
				remainingArgs = remainingArgs[1:]
			}
			out.WriteString(piece)
		}
	}
	return out.String()
}
