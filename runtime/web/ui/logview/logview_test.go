package logview

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"dagc/runtime/logs"
)

func newReader(text string) *io.SectionReader {
	return io.NewSectionReader(strings.NewReader(text), 0, int64(len(text)))
}

// generateLog generates many short lines, a few that exceed a window, and an optional final newline.
func generateLog(t *rapid.T) string {
	var text strings.Builder
	for range rapid.IntRange(0, 5).Draw(t, "pieces") {
		piece := rapid.SampledFrom([]string{"\n", "a line\n", "é", "xy", "a NEEDLE here\r\n"}).Draw(t, "piece")
		text.WriteString(strings.Repeat(piece, rapid.SampledFrom([]int{1, 3, 1500, 2 * maxWindowBytes / len(piece) / (1 + 40*strings.Count(piece, "\n"))}).Draw(t, "times")))
	}
	return text.String()
}

func assertLines(t *rapid.T, text string, w Window, err error) {
	if err != nil {
		t.Fatal(err)
	}
	offset, number := int64(0), 1
	for _, line := range w.Lines {
		number += strings.Count(text[offset:line.Offset], "\n")
		offset = line.Offset
		if line.Number != number || !strings.HasPrefix(text[offset:], string(line.text)) {
			t.Fatalf("at %d: line %d, expected %d, or the wrong text", offset, line.Number, number)
		}
	}
}

func TestWindows_CoverLogInBothDirections(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := generateLog(t)
		var forward, backward []byte
		for offset := int64(0); offset < int64(len(text)); {
			w, err := ReadFrom(newReader(text), Position{Offset: offset})
			assertLines(t, text, w, err)
			if len(w.Lines) > maxWindowLines || w.End-w.Start > maxWindowBytes || w.End <= offset {
				t.Fatalf("a window of %d lines from %d to %d", len(w.Lines), w.Start, w.End)
			}
			for _, line := range w.Lines {
				forward = append(forward, line.text...)
			}
			offset = w.End
		}
		for w, err := ReadTail(newReader(text), Position{}); len(w.Lines) > 0; w, err = ReadBefore(newReader(text), Position{w.Start, w.Lines[0].Number}) {
			assertLines(t, text, w, err)
			backward = slices.Concat([]byte(text[w.Start:w.End]), backward)
		}
		if string(forward) != text || string(backward) != text {
			t.Fatalf("of %d bytes, read %d forward and %d backward", len(text), len(forward), len(backward))
		}
	})
}

func TestSearch_FindsEachLineOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := generateLog(t)
		var actual, expected []int
		for i, line := range strings.Split(text, "\n") {
			if strings.Contains(line, "NEEDLE") {
				expected = append(expected, i+1)
			}
		}
		for offset := int64(0); offset < int64(len(text)); {
			w, err := Search(t.Context(), newReader(text), "Needle", offset)
			assertLines(t, text, w, err)
			for _, line := range w.Lines {
				actual = append(actual, line.Number)
			}
			offset = w.End
		}
		if !slices.Equal(actual, expected) {
			t.Fatalf("found %d lines, expected %d", len(actual), len(expected))
		}
	})
}

func TestSearch_FindsMatchAcrossBlocks(t *testing.T) {
	for shift := range 20 {
		text := strings.Repeat("x", maxWindowBytes+shift) + "needle" + strings.Repeat("x", 100)
		if w, err := Search(t.Context(), newReader(text), "needle", 0); err != nil || len(w.Lines) != 1 {
			t.Errorf("shifted by %d: %d lines, %v", shift, len(w.Lines), err)
		}
	}
}

func TestRenderLine_ConvertsANSIToHTML(t *testing.T) {
	for _, c := range []struct{ mark, text, expected string }{
		{"", "<b>&\xff\r\n", "&lt;b&gt;&amp;\uFFFD"},
		{"", "\x1b[1;31mno\x1b[0m yes", `<span class="bold fg1">no</span> yes`},
		{"", "\x1b[92;44ma\x1b[39mb\x1b[mc", `<span class="fg2 bg4">a</span><span class="bg4">b</span>c`},
		{"", "\x1b[38;5;196;4ma\x1b[24;38;2;0;90;255mb", `<span class="underline fg1">a</span><span class="fg4">b</span>`},
		{"", "\x1b[2K\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\\x1b", "link"},
		{"", "10%\r50%\r100%\n", "100%"},
		{"", "\x1b[32m10%\r100%\n", `<span class="fg2">100%</span>`},
		{"<B", "a<b É <B", "a<mark>&lt;b</mark> É <mark>&lt;B</mark>"},
	} {
		if actual, _ := (&Renderer{Mark: c.mark}).RenderLine(Line{text: []byte(c.text)}); string(actual) != c.expected {
			t.Errorf("%q gives %s, expected %s", c.text, actual, c.expected)
		}
	}
}

func TestRenderLine_DetectsErrorLines(t *testing.T) {
	for text, expected := range map[string]bool{
		"ValueError: bad": true, "\x1b[31mERROR\x1b[0m no disk": true, "psycopg.errors.UniqueViolation: duplicate key": true,
		"0 errors": false, "wrote error_rates.csv": false, "INFO: done": false,
	} {
		if _, actual := new(Renderer).RenderLine(Line{text: fmt.Appendln(nil, text)}); actual != expected {
			t.Errorf("%q: %v", text, actual)
		}
		if actual := logs.FindLastErrorLine("a\n" + text + "\nb"); (actual != "") != expected || strings.Contains(actual, "\x1b") {
			t.Errorf("FindLastErrorLine around %q = %q", text, actual)
		}
	}
}

func TestFoldCase_ChangesOnlyUppercaseASCII(t *testing.T) {
	var text, expected []byte
	for n := range 3 * 256 {
		c := byte(n * 7)
		text = append(text, c)
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		expected = append(expected, c)
		if actual := foldCase(nil, text); string(actual) != string(expected) {
			t.Fatalf("%q folds to %q", text, actual)
		}
	}
}
