package diag

import (
	"io"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// The subset of SARIF 2.1.0 that diagnostics need.
type (
	sarifLog struct {
		Schema  string     `json:"$schema"`
		Version string     `json:"version"`
		Runs    []sarifRun `json:"runs"`
	}
	sarifRun struct {
		Tool struct {
			Driver sarifDriver `json:"driver"`
		} `json:"tool"`
		ColumnKind string        `json:"columnKind"`
		Results    []sarifResult `json:"results"`
	}
	sarifDriver struct {
		Name    string      `json:"name"`
		Version string      `json:"version"`
		Rules   []sarifRule `json:"rules"`
	}
	sarifRule struct {
		ID    string    `json:"id"`
		Short sarifText `json:"shortDescription"`
		Full  sarifText `json:"fullDescription"`
		Help  sarifText `json:"help"`
	}
	sarifText struct {
		Text string `json:"text"`
	}
	sarifResult struct {
		RuleID    string          `json:"ruleId"`
		RuleIndex int             `json:"ruleIndex"`
		Level     Severity        `json:"level"`
		Message   sarifText       `json:"message"`
		Locations []sarifLocation `json:"locations"`
		Related   []sarifLocation `json:"relatedLocations,omitempty"`
		Fixes     []sarifFix      `json:"fixes,omitempty"`
	}
	sarifLocation struct {
		ID       int `json:"id,omitempty"`
		Physical struct {
			Artifact sarifArtifact `json:"artifactLocation"`
			Region   sarifRegion   `json:"region"`
		} `json:"physicalLocation"`
		Message sarifText `json:"message,omitzero"`
	}
	sarifArtifact struct {
		URI string `json:"uri"`
	}
	sarifRegion struct {
		StartLine   int `json:"startLine"`
		StartColumn int `json:"startColumn"`
		EndLine     int `json:"endLine"`
		EndColumn   int `json:"endColumn"`
	}
	sarifFix struct {
		Changes []sarifChange `json:"artifactChanges"`
	}
	sarifChange struct {
		Artifact     sarifArtifact      `json:"artifactLocation"`
		Replacements []sarifReplacement `json:"replacements"`
	}
	sarifReplacement struct {
		Deleted  sarifRegion `json:"deletedRegion"`
		Inserted sarifText   `json:"insertedContent"`
	}
)

// Rule describes a diagnostic code in a report.
type Rule struct {
	// Summary is one sentence, and Help is the full explanation.
	Summary, Help string
}

// WriteSARIF writes list as a SARIF 2.1.0 log. version is the version of dagc.
func WriteSARIF(w io.Writer, list List, version string, describeRule func(code string) Rule) error {
	run := sarifRun{ColumnKind: "unicodeCodePoints", Results: []sarifResult{}}
	rules := []sarifRule{}
	for _, d := range list {
		index := slices.IndexFunc(rules, func(r sarifRule) bool { return r.ID == d.Code })
		if index < 0 {
			rule := describeRule(d.Code)
			summary := newSARIFMessage(rule.Summary)
			index = len(rules)
			rules = append(rules, sarifRule{d.Code, summary, summary, newSARIFMessage(rule.Help)})
		}
		run.Results = append(run.Results, newSARIFResult(d, index))
	}
	run.Tool.Driver = sarifDriver{"dagc", version, rules}
	const schema = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
	return writeJSON(w, sarifLog{schema, "2.1.0", []sarifRun{run}})
}

func newSARIFResult(d *Diagnostic, ruleIndex int) sarifResult {
	result := sarifResult{RuleID: d.Code, RuleIndex: ruleIndex, Level: d.Severity, Message: newSARIFMessage(d.FullMessage()), Locations: []sarifLocation{newSARIFLocation(d.Span)}}
	for i, related := range d.Related {
		location := newSARIFLocation(related.Span)
		location.ID = i + 1
		location.Message = newSARIFMessage(related.Label)
		result.Related = append(result.Related, location)
	}
	if d.Fix != nil {
		fixLocation := newSARIFLocation(d.Fix.Span).Physical
		result.Fixes = []sarifFix{{[]sarifChange{{fixLocation.Artifact, []sarifReplacement{{fixLocation.Region, sarifText{d.Fix.Text}}}}}}}
	}
	return result
}

// newSARIFMessage doubles the braces, which would otherwise be placeholders.
func newSARIFMessage(text string) sarifText {
	return sarifText{strings.NewReplacer("{", "{{", "}", "}}").Replace(text)}
}

func newSARIFLocation(span Span) (location sarifLocation) {
	r := newJSONRange(span)
	uri := url.URL{Path: filepath.ToSlash(filepath.Clean(r.File))}
	if filepath.IsAbs(r.File) {
		uri.Scheme = "file"
	}
	location.Physical.Artifact.URI = uri.String()
	location.Physical.Region = sarifRegion{r.Line, r.Column, r.EndLine, r.EndColumn}
	return location
}
