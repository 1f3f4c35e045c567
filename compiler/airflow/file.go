package airflow

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"dagc/compiler/internal/expand"
	"dagc/lang/diag"
	"dagc/lang/format"
	"dagc/stdlib/funcs"
)

// file is one .dag file, made of the dags of one Python file.
type file struct {
	File
	*project
	path, text string
	dags       []*dag
	// imports maps the path of each module to its local name. assets maps each asset name to its URI.
	imports, assets keyValues
	// templates contains the shared declarations by name. templateBySignature maps signatures to those names.
	templates           keyValues
	templateBySignature map[string]string
	// partitionings is shared by the files of one source.
	partitionings assetPartitionings
	// taskNames contains each word of every task's id.
	taskNames map[string]bool
}

// translateSource translates a Python file. A dag with a todo gets a separate .dag file, since one compile
// error blocks every dag in a file.
func (p *project) translateSource(source File) (files []*file) {
	if len(source.Dags) == 0 {
		return nil
	}
	stem := strings.TrimSuffix(source.Path, path.Ext(source.Path))
	combinedFile := p.translateFile(source, stem, source.Dags)
	var completeDags []*Dag
	for _, d := range combinedFile.dags {
		if len(d.report.Problems) == 0 || len(combinedFile.dags) == 1 {
			completeDags = append(completeDags, d.Dag)
		} else {
			files = append(files, p.translateFile(source, stem+"."+d.ID, []*Dag{d.Dag}))
		}
	}
	if len(files) == 0 {
		return []*file{combinedFile}
	} else if len(completeDags) > 0 {
		files = slices.Insert(files, 0, p.translateFile(source, stem, completeDags))
	}
	return files
}

func (p *project) newFile(source File, path string) *file {
	return &file{File: source, project: p, path: path, templateBySignature: map[string]string{}, taskNames: map[string]bool{}}
}

func (p *project) translateFile(source File, stem string, dags []*Dag) *file {
	partitionings := inferPartitionings(source.Dags)
	source.Dags = dags
	f := p.newFile(source, stem+".dag")
	f.partitionings = partitionings
	for _, d := range source.Dags {
		for _, t := range d.Tasks {
			for word := range strings.SplitSeq(t.ID, ".") {
				f.taskNames[word] = true
			}
		}
	}
	for _, d := range source.Dags {
		f.dags = append(f.dags, translateDag(f, d))
	}
	f.text = f.formatSource()
	if formatted, problems := format.Source(diag.NewSource(f.path, []byte(f.text))); !problems.HasErrors() {
		f.text = formatted // Otherwise compileOutput reports the syntax error.
	}
	return f
}

// isFunction reports whether a template named word would shadow a function.
func isFunction(word string) bool {
	return funcs.Lookup(word) != nil || slices.ContainsFunc(expand.Functions, func(f *funcs.Func) bool { return f.Name == word })
}

// isTaken reports whether a new name at the top of the file would clash with another.
func (f *file) isTaken(word string) bool {
	return f.taskNames[word] || isBuiltin(word) || isFunction(word) || f.assets.get(word) != "" || f.templates.get(word) != "" ||
		slices.ContainsFunc(f.imports, func(s keyValue) bool { return s.code == word })
}

// importModule adds the import of modulePath, unless it is there, and returns the module's local name.
func (f *file) importModule(modulePath string) string {
	if f.imports.get(modulePath) == "" {
		f.imports.set(modulePath, makeUniqueName(toIdentifier(path.Base(modulePath)), f.isTaken))
	}
	return f.imports.get(modulePath)
}

// declareTemplate adds a template for t at the top of the file, unless an equal one is there, and returns its name.
func (f *file) declareTemplate(t *task) string {
	signature := formatSignature(t)
	if f.templateBySignature[signature] == "" {
		label := toIdentifier(cmp.Or(t.function, "run"))
		// A task that is a call of the template may have its name.
		canReuseName := !t.isHook && !isFunction(label) && f.templates.get(label) == "" && !slices.ContainsFunc(f.dags, func(d *dag) bool {
			return slices.ContainsFunc(d.tasks, func(other *task) bool { return other.localID() == label && formatSignature(other) != signature })
		})
		if !canReuseName {
			label = makeUniqueName(label, f.isTaken)
		}
		f.templateBySignature[signature] = label
		f.templates.set(label, formatComment(t.summary)+formatDeclaration(t, label, t.action, 0))
	}
	return f.templateBySignature[signature]
}

// formatSignature is equal for tasks that can share a template.
func formatSignature(t *task) string { return formatDeclaration(t, t.function, t.action, 0) }

// formatDeclaration returns `@task label(params) -> type { keys }` at nesting level depth.
func formatDeclaration(t *task, label string, keys keyValues, depth int) string {
	keys = slices.Clone(keys)
	for i, key := range keys {
		keys[i].code = indentBlock(key.code, depth+1)
	}
	head := "@task"
	if t.role != "" {
		head += "." + string(t.role)
	}
	head += " " + label
	var names []string
	for _, p := range t.params {
		names = append(names, p.name)
	}
	if len(names) > 0 {
		head += formatBracketed("(", names, ")")
	}
	if t.isRead {
		head += " -> " + t.xcoms.formatType()
	}
	if t.baseTemplate == "" {
		return head + " " + formatBraces(keys) + "\n"
	} else if len(keys) == 0 {
		return head + " = " + t.baseTemplate + "\n"
	}
	return head + " = " + t.baseTemplate + " " + formatBraces(keys) + "\n"
}

func (s keyValues) String() string {
	var out strings.Builder
	for _, entry := range s {
		fmt.Fprintf(&out, "%s = %s\n", entry.key, entry.code)
	}
	return out.String()
}

func formatBraces(keys keyValues) string {
	text := keys.String()
	if text == "" {
		return "{}"
	} else if strings.Count(text, "\n") == 1 && len(text) < 70 {
		return "{ " + strings.TrimSpace(text) + " }"
	}
	return "{\n" + text + "}"
}

// formatArguments returns the argument list of a call. Only a single argument may be positional.
func formatArguments(t *task, code func(argument) string) string {
	var list []string
	for _, p := range t.params {
		text := code(p)
		if p.isMapped {
			text = "each " + text
		}
		if len(t.params) > 1 || p.value.outputTask == nil && !p.isMapped {
			text = p.name + " = " + text
		}
		list = append(list, text)
	}
	return formatBracketed("(", list, ")")
}

func (f *file) formatSource() string {
	useCounts := map[string]int{}
	for _, d := range f.dags {
		for _, t := range d.tasks {
			if t.function != "" {
				useCounts[formatSignature(t)]++
			}
		}
	}
	var dags []string
	for _, d := range f.dags {
		dags = append(dags, d.formatSource(useCounts))
		d.report.Changes = d.formatChanges()
	}
	var imports, assets strings.Builder
	for _, module := range f.imports {
		fmt.Fprintf(&imports, "import %s", quote(module.key))
		if module.code != path.Base(module.key) {
			imports.WriteString(" as " + module.code)
		}
		imports.WriteString("\n")
	}
	for _, asset := range f.assets {
		fmt.Fprintf(&assets, "asset %s = %s%s\n", asset.key, asset.code, f.formatAssetKeys(asset.code))
	}
	sections := []string{formatComment("Imported from Airflow's " + path.Base(f.Path) + "."), imports.String(), assets.String()}
	for _, template := range f.templates {
		sections = append(sections, template.code)
	}
	return joinParagraphs(append(sections, dags...)...)
}

// joinParagraphs joins the texts that are not empty, with blank lines between.
func joinParagraphs(texts ...string) string {
	return strings.Join(slices.DeleteFunc(texts, func(text string) bool { return text == "" }), "\n")
}
