package shell

import (
	"strings"
	"testing"

	"dagc/spec/ir"
	"dagc/stdlib/action"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// parseOperand builds an operand from text, in which § is free text, ¶ a quote() of it, № an int, ®
// raw() and † a secret.
func parseOperand(text string) *action.Operand {
	kinds := map[rune]action.Operand{
		'§': {Type: ir.StringType, FreeText: true}, '¶': {Type: ir.StringType, Quoted: true},
		'№': {Type: ir.IntType}, '®': {Type: funcs.Code, FreeText: true}, '†': {Type: ir.SecretType, FreeText: true, Secret: true},
	}
	o := &action.Operand{Type: ir.StringType}
	start := 0
	for i, r := range text {
		if interpolation, isInterpolation := kinds[r]; isInterpolation {
			o.Text = append(o.Text, text[start:i])
			o.Interpolations = append(o.Interpolations, new(interpolation))
			start = i + len(string(r))
		}
	}
	o.Text = append(o.Text, text[start:])
	return o
}

func checkScriptText(script string) []action.Problem {
	return checkBash(action.CallSite{Keys: map[string]*action.Operand{"bash": parseOperand(script)}})
}

func TestCheckBash_RejectsReevaluatedFreeText(t *testing.T) {
	for _, script := range []string{
		`eval §`, `builtin eval "echo §"`, `trap 'rm §' EXIT`, `alias x=§`, `sh -c "echo §"`, `/bin/bash -euo pipefail -c §`, `"$SHELL" -lc §`,
		`bash +e --rcfile x -c §`, `sudo -u x sh -c 'a §'`, `docker run img sh -c §`, `find . -exec sh -c § \;`, `su me -c §`, `flock f -c §`, `watch ls §`, `env -S §`,
		`parallel echo § ::: a`, `ssh host ls §`, `timeout 5 ssh -p 22 host §`, `ssh § ls`, `ssh -o ProxyCommand=§ host`,
		"bash <<END\necho §\nEND", "ssh host <<'END'\necho §\nEND", "ssh host bash -s <<END\n§\nEND", `sh <<< §`, `echo § | sh`,
		`printf 'ls %s\n' § | tee x | sudo bash`, `source <(echo §)`, `. /dev/stdin <<< §`, `eval "$(echo §)"`, `echo § | xargs -I{} sh -c 'ls {}'`,
		`echo $((§ + 1))`, `((§))`, `let x=§`, `for ((i=0; i<§; i++)); do :; done`, `echo ${a[§]}`, `a[§]=1`, `a=([§]=1)`, `echo ${x:§}`, `echo $[§]`,
		`[[ § -gt 1 ]]`, `[[ 1 -eq "§" ]]`, `[[ -v § ]]`, `[ -v § ]`, `printf -v § x`, `printf §`, `read -r §`, `unset §`, `mapfile -C § a`, `compgen -W §`,
		`declare "§=1"`, `declare -i n=§`, `declare -i n; n=§`, `local -n r=§`, `declare -a a=§`, `PS4=§`, `PS4=§ export a`, `x=$(eval §) local a`, `BASH_ENV=§ bash x`, `echo >&§`,
		`x=§; eval "$x"`, `x=§; y="a $x"; sh -c "$y"`, `x=§; echo $((x))`, `x=§; [[ $x -gt 1 ]]`, `x=§; echo ${!x}`, `x=§; echo ${x@P}`,
		`for x in §; do eval $x; done`, `read x <<< §; ((x))`, `f() { eval "$1"; }; f §`, `sh -c 'eval "$1"' _ §`, `eval ${x:-§}`,
		`sh -c "echo '¶'"`, `sh -c 'echo "¶"'`, `ssh host sh -c ¶`, `sh -c "eval ¶"`, `echo $((¶))`, `sh -c 'echo $((¶))'`,
	} {
		if problems := checkScriptText(script); len(problems) != 1 || problems[0].Code != "shell-injection" || problems[0].Help == "" || problems[0].Operand.Text != nil {
			t.Errorf("%s: %+v", script, problems)
		}
	}
}

func TestCheckBash_AcceptsSafeScripts(t *testing.T) {
	for _, script := range []string{
		``, `./load § "§" '§'`, `eval №`, `eval ®`, `echo $((№ + 1)) {1..№}`, `sh -c "ls ¶"`, `ssh host ls ¶`, `ssh -i § -- § ls ¶`, `ssh me@§ ls`,
		`sh -c 'ls "$1"' _ §`, `x=§ sh -c 'ls "$x"'`, `bash script.sh §`, `bash script.sh -c §`, `echo § | bash script.sh`, `echo § | ssh host 'cat > f'`,
		`grep ssh x §`, `echo sh -c §`, `[ § -gt 1 ]`, `[[ § == a ]]`, `printf -v x %s §`, `printf '%s\n' §`, `read -p § x`, `export "§=1" x=§`, `local x=§`,
		`n=$(wc -l < §); echo $((n + $(wc -c < §)))`, `x=§; echo $((${#x}))`, `x=§; eval "ls ${x@Q}"`, `eval "$(printf 'ls %q' §)"`, `x=§; trap 'rm "$x"' EXIT`,
		`declare -A m; m[§]=1; echo ${m[§]}`, `f() { echo "$1"; f §; }; f §`, "bash <<END\nls ¶\nEND", `echo § | xargs sh -c 'ls "$@"' _`, `source §`,
		`if ® then :`, `a=(§); echo "${a[0]}" "${!a[@]}"`, `flock f grep -c § x`, "x=§\n" + strings.Repeat("x=$x$x\n", 100),
	} {
		if problems := checkScriptText(script); problems != nil {
			t.Errorf("%s: %+v", script, problems)
		}
	}
}

func TestCheckBash_WarnsOfSecretArguments(t *testing.T) {
	for script, expected := range map[string]int{
		`curl -u me:† x`: 1, `t=†; curl -H "Key: $t"`: 1, `env A=† x`: 1, `f() { curl "$1"; }; f †`: 1,
		`A=† curl x`: 0, `export A=†`: 0, `printf %s † | login`: 0, `login <<< †`: 0, `[ -n † ]`: 0, `curl -K <(echo †)`: 0, `f() { echo "$1"; }; f †`: 0,
	} {
		if problems := checkScriptText(script); len(problems) != expected || expected > 0 && (problems[0].Code != "secret-argument" || !problems[0].Warning) {
			t.Errorf("%s: %+v", script, problems)
		}
	}
}

func TestCheckBash_LocatesSyntaxErrors(t *testing.T) {
	for script, expected := range map[string]*action.TextOffset{
		"if true; then echo": {}, "done": {}, "let": {}, "echo № a\necho 'b": {Segment: 1, Byte: 8}, "echo ${№}": {Byte: 7},
		"cat <<№\n№": {Byte: 4}, "echo {1..¶}": nil, "echo `echo \\§`": nil, "echo \x00": nil,
		"cat <<END": {Byte: 4}, "cat <<'END'\n§\n  END\nls": {Byte: 4}, "echo `cat <<END\n§`": {Byte: 10},
	} {
		problems := checkScriptText(script)
		if len(problems) != 1 || problems[0].Code != "shell-syntax" || hasPlaceholder(problems[0].Message) {
			t.Errorf("%.40q: %+v", script, problems)
		} else if actual := problems[0].Offset; (actual == nil) != (expected == nil) || actual != nil && *actual != *expected {
			t.Errorf("%.40q: at %+v, expected %+v", script, actual, expected)
		}
	}
}

func TestCheckBash_RejectsDeepNesting(t *testing.T) {
	for _, nesting := range [][2]string{
		{"", "$("}, {"", "( "}, {"", "{ "}, {"", `"$(`}, {"", "${x:-"}, {"", "if "}, {"", "f() "}, {"", "time "}, {"", "coproc "},
		{"((", "("}, {"((", "!"}, {"((", "x="}, {"((", "1**"}, {"((", "1?1:"}, {"[[ ", "( "}, {"[[ ", "! "}, {"[[ ", "a && "},
	} {
		if problems := checkScriptText(nesting[0] + strings.Repeat(nesting[1], 1_000_000)); len(problems) != 1 || !strings.Contains(problems[0].Message, "nest") {
			t.Errorf("%q: %.200v", nesting, problems)
		}
	}
}

func TestCheckExec_RejectsReevaluatedFreeText(t *testing.T) {
	for line, expected := range map[string]int{"sh,-c,ls §": 1, "env,bash,-c,§": 1, "ssh,host,§": 1, "sh,-c,ls ¶": 0, `sh,-c,ls "$1",_,§`: 0, "printf,§": 0} {
		list := &action.Operand{Type: ir.ListOf(ir.StringType)}
		for word := range strings.SplitSeq(line, ",") {
			list.Elems = append(list.Elems, parseOperand(word))
		}
		if problems := checkExec(action.CallSite{Keys: map[string]*action.Operand{"exec": list}}); len(problems) != expected {
			t.Errorf("%s: %+v", line, problems)
		}
	}
}

// FuzzScript verifies that no script causes a panic, and that a script that passes the check is bound to one
// that still parses and does not contain the value.
func FuzzScript(f *testing.F) {
	for _, script := range []string{"cat <<'A' <<B\n§\nA\n$§\nB", `x=§; ssh -o § h "${x:-'¶'}" | sh -c $((№))`, "echo `a \"§\"` $'\\§'"} {
		f.Add(script)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if checkScriptText(script) != nil || strings.Contains(script, "®") || strings.Contains(script, "sentinel") {
			return
		}
		o := parseOperand(script)
		template := value.Template{Text: o.Text}
		for _, interpolation := range o.Interpolations {
			template.Interpolations = append(template.Interpolations, map[bool]value.Value{true: 1, false: "sentinel"}[interpolation.Type == ir.IntType])
		}
		renderScript(template)
		b, err := bindInterpolations(template)
		if err != nil || strings.Contains(b.script, "sentinel") {
			t.Fatalf("%q: %v", b.script, err)
		}
		if _, syntaxErr := parseScript(b.script); syntaxErr != nil {
			t.Fatalf("%q: %v", b.script, syntaxErr)
		}
	})
}

func BenchmarkCheck(b *testing.B) {
	for name, script := range map[string]string{"plain": "./load --day №", "quoted": `echo "№" > out`, "free text": `./load --region § | tee out`} {
		use := action.CallSite{Keys: map[string]*action.Operand{"bash": parseOperand(script)}}
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				checkBash(use)
			}
		})
	}
}
