package expand

import (
	"sync"

	"dagc/compiler/internal/datafile"
	"dagc/compiler/internal/typecheck"
	"dagc/lang"
	"dagc/lang/diag"
	"dagc/stdlib/dbt"
)

// DataCache contains what is computed once for all the files of a compilation: data files, dbt manifests and imported
// pools. It is safe for concurrent use, and its zero value is empty.
type DataCache struct {
	decoders         sync.Map // *diag.Source -> dataDecoder
	encodingProblems sync.Map // *diag.Source -> *diag.Diagnostic
	literalPools     sync.Map // moduleKey -> func() literalPools
	manifests        dbt.ManifestCache
}

type dataDecoder = func() (*typecheck.Operand, *diag.Diagnostic)

// checkEncoding returns the result of lang.CheckEncoding, which must not be modified.
func (c *DataCache) checkEncoding(source *diag.Source) *diag.Diagnostic {
	problem, isCached := c.encodingProblems.Load(source)
	if !isCached {
		problem, _ = c.encodingProblems.LoadOrStore(source, lang.CheckEncoding(source))
	}
	return problem.(*diag.Diagnostic)
}

// decodeFile returns the constant in source, without a span. Neither result may be modified.
func (c *DataCache) decodeFile(source *diag.Source) (*typecheck.Operand, *diag.Diagnostic) {
	decode, _ := c.decoders.LoadOrStore(source, sync.OnceValues(func() (*typecheck.Operand, *diag.Diagnostic) {
		v, spelling, problem := datafile.Decode(source)
		constant := new(typecheck.Session).Constant(v, diag.Span{})
		constant.Spelling = spelling
		return constant, problem
	}))
	return decode.(dataDecoder)()
}
