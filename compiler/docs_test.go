package compiler_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func listDocPages(t testing.TB) []string {
	return glob(t, "../*.md", "../docs/*.md", "../spec/*.md", "../spec/*/*.md")
}

// docSnippet is a whole file, or the statements of one dag.
type docSnippet struct{ location, text string }

func listDocSnippets(t testing.TB) (snippets []docSnippet) {
	fence := regexp.MustCompile("(?m)^(```+)dag\n")
	for _, path := range listDocPages(t) {
		text := readText(t, path)
		for _, match := range fence.FindAllStringSubmatchIndex(text, -1) {
			snippet, _, _ := strings.Cut(text[match[1]:], "\n"+text[match[2]:match[3]]+"\n")
			location := fmt.Sprintf("%s:%d", path, 1+strings.Count(text[:match[1]], "\n"))
			snippets = append(snippets, docSnippet{location, snippet})
		}
	}
	if len(snippets) == 0 {
		t.Fatal("the docs have no snippet")
	}
	return snippets
}

func TestDocs_SnippetsCompile(t *testing.T) {
	for _, snippet := range listDocSnippets(t) {
		fileDiagnostics := compileText(t, "testdata/snippet.dag", snippet.text).Diagnostics
		if fileDiagnostics.HasErrors() && compileText(t, "testdata/snippet.dag", "dag snippet {\n"+snippet.text+"\n}").Diagnostics.HasErrors() {
			t.Errorf("%s:\n%s", snippet.location, formatDiagnostics(fileDiagnostics))
		}
	}
}

func TestDocs_LinksResolve(t *testing.T) {
	code := regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading := regexp.MustCompile(`(?m)^#+ (.*)$`)
	nonAnchorPattern := regexp.MustCompile(`[^\pL\pN_ -]`)
	for _, path := range listDocPages(t) {
	links:
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(readText(t, path), ""), -1) {
			target := path
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", path, err)
				continue
			}
			if match[2] == "" {
				continue
			}
			for _, title := range heading.FindAllStringSubmatch(readText(t, target), -1) {
				if strings.ReplaceAll(nonAnchorPattern.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-") == match[2] {
					continue links
				}
			}
			t.Errorf("%s: %s has no heading #%s", path, target, match[2])
		}
	}
}
