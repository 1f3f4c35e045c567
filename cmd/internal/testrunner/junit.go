package testrunner

import (
	"encoding/xml"
	"fmt"
	"io"
)

type (
	junitSuites struct {
		XMLName xml.Name `xml:"testsuites"`
		junitCounts
		Suites []*junitSuite `xml:"testsuite"`
	}
	junitSuite struct {
		Name string `xml:"name,attr"`
		junitCounts
		Cases []junitCase `xml:"testcase"`
	}
	junitCounts struct {
		Tests    int     `xml:"tests,attr"`
		Failures int     `xml:"failures,attr"`
		Errors   int     `xml:"errors,attr"`
		Time     seconds `xml:"time,attr"`
	}
	junitCase struct {
		Name    string        `xml:"name,attr"`
		Class   string        `xml:"classname,attr"`
		File    string        `xml:"file,attr"`
		Line    int           `xml:"line,attr"`
		Time    seconds       `xml:"time,attr"`
		Failure *junitFailure `xml:"failure"`
	}
	junitFailure struct {
		Message string `xml:"message,attr"`
		Text    string `xml:",chardata"`
	}
)

// seconds is written without an exponent, which JUnit parsers reject.
type seconds float64

func (s seconds) MarshalText() ([]byte, error) { return fmt.Appendf(nil, "%.3f", float64(s)), nil }

func (counts *junitCounts) add(c Case) {
	counts.Tests = counts.Tests + 1
	counts.Time = counts.Time + seconds(c.Seconds)
	if !c.Passed {
		counts.Failures++
	}
}

// WriteJUnit prints the report as JUnit XML, with a suite for each file.
func (r Report) WriteJUnit(w io.Writer) error {
	var suites junitSuites
	var suite *junitSuite
	for _, c := range r {
		if suite == nil || suite.Name != c.File {
			suite = &junitSuite{Name: c.File}
			suites.Suites = append(suites.Suites, suite)
		}
		entry := junitCase{Name: c.Name, Class: c.DagID, File: c.File, Line: c.Line, Time: seconds(c.Seconds)}
		if !c.Passed {
			entry.Failure = &junitFailure{c.Failures[0].Message, c.formatFailures()}
		}
		suite.Cases = append(suite.Cases, entry)
		suite.add(c)
		suites.add(c)
	}
	data, err := xml.MarshalIndent(suites, "", "  ")
	if err == nil {
		_, err = fmt.Fprintf(w, "%s%s\n", xml.Header, data)
	}
	return err
}
