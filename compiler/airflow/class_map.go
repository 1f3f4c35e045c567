package airflow

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"dagc/lang"
	"dagc/lang/diag"
	"dagc/spec/ir"
)

// TemplateName identifies a template of the user's that replaces an operator class.
type TemplateName struct {
	// Module is the slash-separated path of its file in the output directory, without ".dag".
	Module, Template string
}

// ParseClassMap parses entries of the form CLASS=MODULE.TEMPLATE. Each template must exist in outputDirectory.
func ParseClassMap(entries []string, outputDirectory string) (map[string]TemplateName, error) {
	classMap := map[string]TemplateName{}
	for _, entry := range entries {
		class, target, _ := strings.Cut(entry, "=")
		module, template, _ := strings.CutLast(target, ".")
		if !strings.Contains(class, ".") || !filepath.IsLocal(module) || !ir.IsIdentifier(template) {
			return nil, fmt.Errorf("--map %s: expected a dotted class path, a module of the output directory and "+
				"a template, as in acme.operators.CopyOperator=lib/acme.copy", entry)
		}
		if _, isDuplicate := classMap[class]; isDuplicate {
			return nil, fmt.Errorf("--map %s: the class is already mapped", entry)
		}
		modulePath := filepath.Join(outputDirectory, module+".dag")
		data, err := os.ReadFile(modulePath)
		if err != nil {
			return nil, fmt.Errorf("--map %s: %w", entry, err)
		}
		if !slices.ContainsFunc(lang.Parse(diag.NewSource(modulePath, data)).Stmts, func(statement lang.Stmt) bool {
			declaration, isTask := statement.(*lang.TaskDecl)
			return isTask && !declaration.Group && declaration.Name.Span().Text() == template
		}) {
			return nil, fmt.Errorf("--map %s: %s has no task template `%s`", entry, modulePath, template)
		}
		classMap[class] = TemplateName{path.Clean(module), template}
	}
	return classMap, nil
}

// hasMappedClass reports whether Options.ClassMap replaces the class of t.
func (f *file) hasMappedClass(t *Task) bool {
	_, isMapped := f.options.ClassMap[t.ClassPath]
	return isMapped
}

// translateMappedClass translates t to a call of its class's template, with the arguments of its constructor.
func translateMappedClass(t *task) {
	f := t.dag.file
	if t.Constructor == nil {
		panicUnsupported("--map cannot write the arguments of %s: they are expanded, positional or secret, "+
			"or the file reads external values as it loads", t.Class)
	}
	if len(t.Callbacks) > 0 && !f.options.NativeOnly {
		panicUnsupported("--map cannot keep the callbacks of %s", t.Class)
	}
	var arguments []string
	for _, argument := range t.Constructor {
		arguments = append(arguments, toIdentifier(argument.Name)+" = "+t.translateValue(argument.Value).code)
	}
	name := f.options.ClassMap[t.ClassPath]
	module := f.importModule(strings.Repeat("../", strings.Count(f.path, "/")) + name.Module)
	t.baseTemplate = module + "." + name.Template + formatBracketed("(", arguments, ")")
	t.xcoms = xcomSet{typeName: "any"}
}
