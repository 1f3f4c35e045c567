package lang

import (
	"strings"

	"dagc/lang/diag"
)

func (p *parser) parseStatement(keyword string, from, to int) Stmt {
	var s Stmt
	if hasBody(keyword) {
		s = p.parseBlockStatement(keyword, from, to)
	} else {
		s = p.parseSimpleStatement(keyword, from, to)
	}
	if s != nil {
		return s
	}
	badStmt := &BadStmt{}
	nameIndex := from + 1
	if keyword == "@" {
		nameIndex++
		if nameIndex < to && p.tokens[nameIndex].Is(".") {
			nameIndex += 2
		}
	}
	if keyword == "=" {
		nameIndex = from
	}
	if keyword != "" && nameIndex < to && p.tokens[nameIndex].Kind == Word {
		badStmt.Name = p.buildIdent(nameIndex)
	}
	return badStmt
}

func (p *parser) parseSimpleStatement(keyword string, from, to int) Stmt {
	switch keyword {
	case "":
		if r := p.matchRule(flowGrammar, keyword, from, to); r != nil {
			return &Flow{Steps: p.buildSteps(r)}
		}
	case "=":
		value := Expr(&BadExpr{newExprNode(p.tokens[to-1].Span.After())})
		if r := p.matchRule(assignGrammar, keyword, from, to); r != nil {
			value = p.parseCapturedExpr(&r.Value)
		}
		return &Assign{Key: p.buildIdent(from), Value: value}
	case "asset":
		return p.parseAsset(from, to)
	case "let", "define", "param":
		if r := p.matchRule(bindingGrammar, keyword, from, to); r != nil {
			return p.buildBinding(keyword, r, from, to)
		}
	case "type":
		if r := p.matchRule(typeGrammar, keyword, from, to); r != nil {
			return &TypeDecl{Name: p.buildCapturedIdent(&r.Name), Type: p.buildType(r.Type)}
		}
	case "import":
		if r := p.matchRule(importGrammar, keyword, from, to); r != nil {
			return &Import{Path: p.parseString(p.captureToken(&r.Path)), As: p.buildCapturedIdent(r.As)}
		}
	case "return":
		if r := p.matchRule(operandGrammar, keyword, from, to); r != nil {
			return &Return{Value: p.parseCapturedExpr(r.Operand)}
		}
	case "assert":
		if r := p.matchRule(operandGrammar, keyword, from, to); r != nil {
			return &Assert{Condition: p.parseCapturedExpr(r.Operand)}
		}
	case "mock":
		if r := p.matchRule(mockGrammar, keyword, from, to); r != nil {
			return &Mock{Task: p.parseCapturedExpr(r.Task), Value: p.parseCapturedExpr(r.Value)}
		}
	case "real":
		if r := p.matchRule(realGrammar, keyword, from, to); r != nil {
			s := &Real{}
			for _, task := range r.Tasks {
				s.Tasks = append(s.Tasks, p.parseCapturedExpr(task))
			}
			return s
		}
	case "fail":
		if r := p.matchRule(failGrammar, keyword, from, to); r != nil {
			s := &Fail{Task: p.parseCapturedExpr(r.Task)}
			if r.Times != nil {
				s.Times = p.parseExpression(p.captureIndex(r.Times), p.captureIndex(r.Times)+1)
			}
			if r.Failure != nil {
				s.Failure = p.parseCapturedExpr(r.Failure)
			}
			return s
		}
	}
	return nil
}

func (p *parser) parseAsset(from, to int) Stmt {
	openIndex := p.findBodyStart(from, to)
	if openIndex < to && int(p.tokens[openIndex].Match) != to-1 {
		openIndex = to // The braces are part of the URI's expression.
	}
	r := p.matchRule(bindingGrammar, "asset", from, openIndex)
	if r == nil {
		return nil
	}
	s := p.buildBinding("asset", r, from, openIndex)
	if asset, isAsset := s.(*AssetDecl); isAsset && openIndex < to {
		asset.Body = p.parseBlock(openIndex)
	}
	return s
}

func (p *parser) buildBinding(keyword string, r *bindingRule, from, to int) Stmt {
	param := *p.buildParam(r.Param)
	switch {
	case r.Where != nil && keyword != "param":
		p.reportUnexpected(keyword, from, from+r.Where.from-1, to)
	case param.Type != nil && keyword == "asset":
		p.reportUnexpected(keyword, from, from+2, to)
	case param.Value == nil && (param.Type == nil || keyword == "let"):
		p.reportUnexpected(keyword, from, to, to)
	case keyword == "let":
		return &LetDecl{Param: param}
	case keyword == "define":
		return &DefineDecl{Param: param}
	case keyword == "asset":
		return &AssetDecl{Name: param.Name, URI: param.Value}
	default:
		return &ParamDecl{Param: param, Where: p.parseCapturedExpr(r.Where)}
	}
	return nil
}

// findBodyStart returns the index of the `{` that opens the statement's body, or to.
func (p *parser) findBodyStart(from, to int) int {
	for i := from + 1; i < to; i++ {
		if p.opensBody(from, i) {
			return i
		}
		if p.tokens[i].Opens() {
			i = int(p.tokens[i].Match)
		}
	}
	return to
}

func (p *parser) parseBlockStatement(keyword string, from, to int) Stmt {
	openIndex := p.findBodyStart(from, to)
	var body *Block
	if openIndex < to {
		body = p.parseBlock(openIndex)
	}
	var s Stmt
	switch keyword {
	case "task", "group":
		p.errors.Errorf(p.tokens[from].Span, "syntax", "a %s is declared with `@%[1]s`", keyword).SetSafeFix("@" + keyword)
	case "else":
		p.errors.Errorf(p.tokens[from].Span, "syntax", "this `else` follows no `if`")
	case "defaults":
		if openIndex == from+1 {
			return &Defaults{Body: body}
		}
		p.reportUnexpected(keyword, from, from+1, to)
	case "@":
		s = p.parseTask(from, openIndex, body)
	case "dag":
		if r := p.matchRule(dagGrammar, keyword, from, openIndex); r != nil {
			s = &DagDecl{Name: p.buildCapturedName(&r.Name), Body: body}
		} else if body != nil {
			s = &DagDecl{Name: &BadExpr{newExprNode(p.span(from, openIndex))}, Body: body}
		}
	case "pool":
		if r := p.matchRule(poolGrammar, keyword, from, openIndex); r != nil {
			s = &PoolDecl{Name: p.buildCapturedName(&r.Name), Body: body}
		}
	case "test":
		if r := p.matchRule(testGrammar, keyword, from, openIndex); r != nil {
			s = &TestDecl{Name: p.buildCapturedName(&r.Name), Dag: p.buildCapturedName(&r.Dag), Body: body}
		}
	case "for":
		if r := p.matchRule(forGrammar, keyword, from, openIndex); r != nil {
			loop := &For{Value: p.buildCapturedIdent(&r.First), In: p.parseCapturedExpr(r.In), Body: body}
			if r.Second != nil {
				loop.Key = loop.Value
				loop.Value = p.buildCapturedIdent(r.Second)
			}
			s = loop
		}
	case "if":
		s = p.parseIf(from, openIndex, to, body)
	}
	if task, ok := s.(*TaskDecl); s == nil || body != nil || ok && task.Base != nil {
		return s
	}
	if !p.hasInvalidToken(from, to) {
		d := p.errors.Errorf(p.tokens[to-1].Span, "syntax", "a block in braces is missing after %s", describeToken(p.tokens[to-1])).Helpf("%s", syntaxHelp[keyword])
		d.Fix = &diag.Fix{Span: d.Span.After(), Text: " {}"}
	}
	return nil
}

func (p *parser) parseTask(from, to int, body *Block) Stmt {
	if from+1 < to && p.tokens[from+1].Kind == Word && !p.tokens[from+1].Is("task") && !p.tokens[from+1].Is("group") {
		word := p.tokens[from+1]
		p.errors.Errorf(word.Span, "syntax", "there is no `@%s`", word.Text).Helpf("%s", syntaxHelp["@"]).
			Suggest(word.Text, []string{"task", "group"})
		return nil
	}
	r := p.matchRule(taskGrammar, "@", from, to)
	if r == nil {
		return nil
	}
	task := &TaskDecl{Group: p.tokens[from+1].Is("group"), Role: p.buildCapturedIdent(r.Role), Name: p.buildCapturedName(&r.Name), Result: p.buildType(r.Result), Base: p.parseCapturedExpr(r.Base), Body: body}
	for _, param := range r.Params {
		task.Params = append(task.Params, p.buildParam(param))
	}
	return task
}

// parseIf parses an `if` whose first block is body, with its `else` blocks.
func (p *parser) parseIf(from, openIndex, to int, body *Block) Stmt {
	s := &If{}
	for {
		branch := Branch{Body: body}
		if p.tokens[from].Is("if") {
			r := p.matchRule(operandGrammar, "if", from, openIndex)
			if r == nil {
				return nil
			}
			branch.Condition = p.parseCapturedExpr(r.Operand)
		} else if openIndex != from+1 {
			p.reportUnexpected("if", from, from+1, to)
			return nil
		}
		s.Branches = append(s.Branches, branch)
		if body == nil || int(p.tokens[openIndex].Match)+1 == to {
			return s
		}
		from = int(p.tokens[openIndex].Match) + 1
		if from+1 < to && p.tokens[from+1].Is("if") {
			from++
		}
		openIndex = p.findBodyStart(from, to)
		if openIndex == to || branch.Condition == nil {
			p.reportUnexpected("if", from, openIndex, to)
			return nil
		}
		body = p.parseBlock(openIndex)
	}
}

func (p *parser) buildSteps(r *flowRule) []Step {
	steps := make([]Step, len(r.Steps))
	for i, rule := range r.Steps {
		step := &steps[i]
		var first int
		if rule.Open != nil {
			first = p.captureIndex(rule.Open)
			step.Span = p.span(first, int(p.tokens[first].Match)+1)
			for _, item := range rule.List {
				step.List = append(step.List, p.buildSteps(item))
			}
		} else {
			first = p.matchStart + rule.Expr.from
			step.Expr = p.parseCapturedExpr(rule.Expr)
			step.Span = step.Expr.Span()
		}
		if i > 0 {
			step.Arrow = p.tokens[first-1].Span
		}
	}
	return steps
}

// Backward reports whether the arrow before the step is `<<`.
func (s Step) Backward() bool { return strings.HasPrefix(s.Arrow.Text(), "<") }
