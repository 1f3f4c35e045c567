package eval

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"dagc/spec/ir"
	"dagc/stdlib/funcs"
	"dagc/stdlib/value"
)

// program is a compiled expression: a constant, or bytecode for expr's VM.
type program struct {
	constant value.Value
	code     *vm.Program
	// nameCount is the number of free variables that the code reads.
	nameCount int
	// allocates is set if the result may be a new value rather than a part of the Env.
	allocates bool
}

// evalState is the state of one evaluation.
type evalState struct {
	funcs.Budget
	env *Env
	// nameValues caches the free variables that have been read, so that a loop reads each once.
	nameValues []value.Value
	machine    vm.VM
}

var statePool = sync.Pool{New: func() any { return &evalState{machine: vm.VM{MemoryBudget: math.MaxUint}} }}

func (p *program) run(env *Env, loc *time.Location) (value.Value, error) {
	if p.code == nil {
		return p.constant, nil
	}
	s := statePool.Get().(*evalState)
	s.Budget = funcs.Budget{Location: loc, Manifests: env.Manifests}
	s.env = env
	s.nameValues = append(s.nameValues[:0], make([]value.Value, p.nameCount)...)
	v, err := s.machine.Run(p.code, s)
	statePool.Put(s)
	if err != nil {
		return nil, trimError(err)
	}
	if _, isString := v.(string); p.allocates && !isString {
		if err := new(funcs.Budget).ChargeSize(v); err != nil {
			return nil, err
		}
	}
	return v, nil
}

// trimError removes the source excerpt or stack trace that expr adds to err.
func trimError(err error) error {
	if sourceError, ok := errors.AsType[*file.Error](err); ok {
		err = sourceError.Prev
		if err == nil {
			err = errors.New(sourceError.Message)
		}
	}
	if line, _, isMultiline := strings.Cut(err.Error(), "\n"); isMultiline {
		return errors.New(line)
	}
	return err
}

func compile(x ir.Expr) (*program, error) {
	if len(x.Value) > 0 {
		v, err := value.FromJSON(x.Value)
		return &program{constant: v}, err
	}
	if len(x.Code) > ir.MaxOutputBytes {
		return nil, fmt.Errorf("the expression is longer than %d MiB", ir.MaxOutputBytes>>20)
	}
	config := &conf.Config{ShortCircuit: true, Functions: conf.FunctionsTable{}}
	tree, err := parser.ParseWithConfig(x.Code, config)
	if err != nil {
		return nil, fmt.Errorf("the expression is not valid: %w", trimError(err))
	}
	// The parser shares the middle operand of `a < b < c`, so the tree can be larger than its source.
	r := rewriter{functions: config.Functions, maxNodes: 8 * len(x.Code)}
	root := r.rewrite(tree.Node)
	if r.err != nil {
		return nil, r.err
	}
	if constant, ok := root.(*ast.ConstantNode); ok {
		return &program{constant: constant.Value}, nil
	}
	code, err := compiler.Compile(&parser.Tree{Node: root}, config)
	if err != nil {
		return nil, trimError(err)
	}
	return &program{code: code, nameCount: len(r.freeNames), allocates: r.allocates}, nil
}

// The program cache is cleared when its estimated size exceeds maxCacheBytes.
const (
	maxCacheBytes     = 32 << 20
	programBytes      = 2 << 10
	bytesPerCharacter = 8
	// longSourceLength is the length above which a source is keyed by its address, so that the lookup for each
	// element of a mapped task takes constant time.
	longSourceLength = 1 << 10
)

type cacheKey struct {
	text    string
	address *byte
	length  int
	isValue bool
}

var cache struct {
	sync.RWMutex
	programs map[cacheKey]*program
	bytes    int
}

func newCacheKey(x ir.Expr) cacheKey {
	switch {
	case len(x.Value) > longSourceLength:
		return cacheKey{address: &x.Value[0], length: len(x.Value), isValue: true}
	case len(x.Value) > 0:
		return cacheKey{text: string(x.Value), length: len(x.Value), isValue: true}
	case len(x.Code) > longSourceLength:
		return cacheKey{address: unsafe.StringData(x.Code), length: len(x.Code)}
	default:
		return cacheKey{text: x.Code, length: len(x.Code)}
	}
}

// loadProgram returns the program for a Value or Code.
func loadProgram(x ir.Expr) (*program, error) {
	key := newCacheKey(x)
	cache.RLock()
	p := cache.programs[key]
	cache.RUnlock()
	if p != nil {
		return p, nil
	}
	p, err := compile(x)
	if err != nil {
		return nil, err
	}
	cache.Lock()
	defer cache.Unlock()
	if cache.programs == nil || cache.bytes > maxCacheBytes {
		cache.programs = map[cacheKey]*program{}
		cache.bytes = 0
	}
	cache.programs[key] = p
	// The cap prevents a few very large constants of one dag from evicting each other.
	cache.bytes += min(programBytes+key.length*bytesPerCharacter, maxCacheBytes/16)
	return p, nil
}
