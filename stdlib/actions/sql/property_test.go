package sql

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"dagc/spec/ir"
	"dagc/stdlib/value"
)

// generateSpecialStrings returns count deterministic pseudo-random strings of SQL metacharacters.
func generateSpecialStrings(count int) []string {
	fragments := []string{
		`'`, `'`, `"`, "`", `\`, `\`, `$`, `$$`, `$x$`, `$in$`, `$qqqq$`, `--`, `/*`, `*/`, `#`, `;`, "\n", "\r", " ", `%`, `_`,
		`?`, `:a`, `$1`, `]`, `E`, "é", "😀", "ʼ", `); drop table t; --`,
	}
	random := rand.New(rand.NewPCG(1, 2))
	texts := make([]string, count)
	for i := range texts {
		for range 1 + random.IntN(6) {
			texts[i] += fragments[random.IntN(len(fragments))]
		}
	}
	return texts
}

// assertRoundTrips checks that each script returns the value of its one interpolation unchanged.
func (s server) assertRoundTrips(scripts ...string) {
	for _, script := range scripts {
		// Each run opens a session, so strings are concatenated; the second loop covers the final character.
		for texts := range slices.Chunk(generateSpecialStrings(240), 40) {
			text := strings.Join(texts, "")
			s.assertOutput(text, ir.StringType, script, text)
		}
		for _, text := range []string{`\`, `'`, `$`, `\'`} {
			s.assertOutput(text, ir.StringType, script, text)
		}
	}
}

func testArbitraryText(s server) {
	var values, expected list
	for _, text := range generateSpecialStrings(300) {
		values = append(values, text, text, text, text, list{text})
		expected = append(expected, text, "it's "+text+".", "1")
	}
	const cells = ", {{}} /* {{}}' */, 'it''s {{}}.', case when {{}} in ({{}}) then '1' end -- don't\n"
	s.assertOutput(list{append(list{"0"}, expected...)}, ir.ListOf(ir.ListOf(ir.StringType)), "select 0"+strings.Repeat(cells, len(values)/5), values...)

	// Names and DDL.
	for _, text := range generateSpecialStrings(12) {
		table, column := value.Ident{"t"}, value.Ident{strings.ReplaceAll("c"+text+"c", "😀", "")}
		column[0] = strings.ToValidUTF8(column[0][:min(len(column[0]), 40)], "") + "c"
		text = strings.ReplaceAll(text, "😀", "") // MariaDB keeps names and defaults in three bytes a character.
		s.assertOutput(list{record{column[0]: text}}, ir.AnyType,
			`create temporary table {{}} (n int, {{}} varchar(200) default {{}}); insert into t (n) values (1); select {{}} from t`, table, column, text, column)
	}
}

func testArbitraryNumbers(s server) {
	random := rand.New(rand.NewPCG(3, 4))
	ints, floats := list{math.MinInt64, math.MaxInt64, 0}, list{0.1, -1e21, 1e-7}
	for range 200 {
		ints = append(ints, int(random.Uint64()))
		floats = append(floats, random.NormFloat64()*math.Pow(10, float64(random.IntN(60)-30)))
	}
	for t, numbers := range map[*ir.Type]list{ir.IntType: ints, ir.FloatType: floats} {
		s.assertOutput(list{numbers}, ir.ListOf(ir.ListOf(t)), "select {{}}"+strings.Repeat(", {{}}", len(numbers)-1), numbers...)
	}
}
