package logview

import (
	"bytes"
	"html/template"
	"strconv"
	"strings"

	"dagc/runtime/logs"
)

// Renderer converts terminal output to HTML. The style persists across lines.
type Renderer struct {
	// Mark is text to highlight, as Search matches it.
	Mark string

	bold, dim, italic, underline bool
	// foreground and background are the color index plus one, or zero for the default.
	foreground, background int
}

// RenderLine returns a line as HTML, and whether it seems to report an error.
func (p *Renderer) RenderLine(line Line) (html template.HTML, isError bool) {
	text := string(bytes.TrimRight(line.text, "\r\n"))
	// A progress bar overwrites its line after a carriage return. A search match may be in any overwritten
	// segment.
	if earlier, last, ok := strings.CutLast(text, "\r"); ok && p.Mark == "" {
		p.RenderText(earlier) // Only its style changes are kept.
		text = last
	}
	html = p.RenderText(text)
	return html, logs.IsErrorLine(string(html))
}

// RenderText returns text as HTML.
func (p *Renderer) RenderText(text string) template.HTML {
	text = strings.ToValidUTF8(text, "\uFFFD")
	var out strings.Builder
	consumed := 0
	if strings.Contains(text, "\x1b") {
		for _, match := range logs.EscapePattern().FindAllStringSubmatchIndex(text, -1) {
			p.writeStyledText(&out, text[consumed:match[0]])
			consumed = match[1]
			if match[2] >= 0 {
				p.applyStyleCodes(text[match[2]:match[3]])
			}
		}
	}
	p.writeStyledText(&out, text[consumed:])
	return template.HTML(out.String())
}

func (p *Renderer) writeStyledText(out *strings.Builder, text string) {
	if text == "" {
		return
	}
	if classes := p.formatClasses(); classes != "" {
		out.WriteString(`<span class="` + classes + `">`)
		defer out.WriteString("</span>")
	}
	if p.Mark != "" {
		pieces := bytes.Split(foldCase(nil, []byte(text)), foldCase(nil, []byte(p.Mark)))
		for _, piece := range pieces[:len(pieces)-1] {
			end := len(piece) + len(p.Mark)
			out.WriteString(template.HTMLEscapeString(text[:len(piece)]) + "<mark>" + template.HTMLEscapeString(text[len(piece):end]) + "</mark>")
			text = text[end:]
		}
	}
	out.WriteString(template.HTMLEscapeString(text))
}

func (p *Renderer) formatClasses() string {
	var names []string
	add := func(on bool, name string) {
		if on {
			names = append(names, name)
		}
	}
	add(p.bold, "bold")
	add(p.dim, "dim")
	add(p.italic, "italic")
	add(p.underline, "underline")
	add(p.foreground > 0, "fg"+strconv.Itoa(p.foreground-1))
	add(p.background > 0, "bg"+strconv.Itoa(p.background-1))
	return strings.Join(names, " ")
}

// applyStyleCodes applies the parameters of an SGR sequence such as ESC[1;31m. Every color maps to one of
// the theme's eight, which are legible on its background.
func (p *Renderer) applyStyleCodes(numbers string) {
	var codes []int
	for code := range strings.SplitSeq(strings.ReplaceAll(strings.ReplaceAll(numbers, "::", ":"), ":", ";"), ";") {
		n, _ := strconv.Atoi(code) // An empty parameter is zero.
		codes = append(codes, n)
	}
	for len(codes) > 0 {
		code := codes[0]
		codes = codes[1:]
		switch {
		case code == 0:
			*p = Renderer{Mark: p.Mark}
		case code == 1:
			p.bold = true
		case code == 2:
			p.dim = true
		case code == 22:
			p.bold = false
			p.dim = false
		case code == 3 || code == 23:
			p.italic = code == 3
		case code == 4 || code == 24:
			p.underline = code == 4
		case code == 38:
			p.foreground, codes = parseExtendedColor(codes)
		case code == 48:
			p.background, codes = parseExtendedColor(codes)
		case code/10 == 3 || code/10 == 9:
			p.foreground = (code%10 + 1) % 10 % 9
		case code/10 == 4 || code/10 == 10:
			p.background = (code%10 + 1) % 10 % 9
		}
	}
}

// parseExtendedColor parses a color of the form 5;N or 2;R;G;B, and returns the remaining codes.
func parseExtendedColor(codes []int) (color int, remaining []int) {
	switch {
	case len(codes) >= 4 && codes[0] == 2:
		return findNearestColor(codes[1], codes[2], codes[3]), codes[4:]
	case len(codes) < 2 || codes[0] != 5:
		return 0, nil
	case codes[1] < 16:
		return codes[1]%8 + 1, codes[2:]
	case codes[1] < 232:
		cube := codes[1] - 16
		return findNearestColor(cube/36, cube/6%6, cube%6), codes[2:]
	default:
		return 1, codes[2:]
	}
}

// findNearestColor returns the basic color made of the channels that exceed the midrange of the three.
func findNearestColor(red, green, blue int) int {
	color, middle := 0, (max(red, green, blue)+min(red, green, blue))/2
	for bit, channel := range []int{red, green, blue} {
		if channel > middle {
			color |= 1 << bit
		}
	}
	return color + 1
}
