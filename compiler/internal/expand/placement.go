package expand

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"dagc/stdlib/value"
)

// placementKeys determine where and as whom a task runs. Their defaults also apply to hooks.
var placementKeys = [...]string{"queue", "image", "resources", "run_as_user"}

// quantityPattern matches a Kubernetes quantity, and captures its unit.
var quantityPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d+(?:\.\d+)?(m|k|[MGTP]|[KMGTP]i)?$`) })

// compilePlacement fills in the placementKeys of a task that a worker can run.
func (tc taskCompiler) compilePlacement(r keyReader) {
	t := tc.node.task
	t.Queue = r.read[string]("queue")
	t.RunAsUser = r.read[string]("run_as_user")
	if s := r.find("run_as_user"); strings.ContainsAny(t.RunAsUser, " \t\n:") {
		r.errorf(s.scope.frame, s.Value.Span(), "bad-value", "the name of a user has no spaces or colons")
	}
	t.Image = r.read[string]("image")
	if s := r.find("image"); strings.ContainsAny(t.Image, " \t\n") {
		r.errorf(s.scope.frame, s.Value.Span(), "bad-value", "the name of an image has no spaces")
	}
	resources := r.read[map[string]value.Value]("resources")
	for _, name := range value.Keys(resources) {
		amount, _ := value.Text(resources[name]) // On error, the empty amount fails validation.
		if help := validateResource(name, amount); help != "" {
			s := r.find("resources")
			r.errorf(s.scope.frame, s.Value.Span(), "bad-value", "`resources` cannot have %s of `%s`", value.Describe(resources[name]), name).Helpf("%s", help)
		}
		if t.Resources == nil {
			t.Resources = map[string]string{}
		}
		t.Resources[name] = amount
	}
	if a, _ := tc.node.findAction(); a != nil && !a.InScheduler {
		return
	}
	t.Queue = ""
	t.RunAsUser = ""
	t.Image = ""
	t.Resources = nil
	for _, name := range placementKeys {
		if s := r.find(name); s != nil && !s.isDefault {
			r.errorf(s.scope.frame, s.Key.Span(), "no-effect", "`%s` has no effect on this task, which runs in the scheduler", name).AsWarning()
		}
	}
}

// validateResource returns help text if amount is invalid for the resource name, and otherwise "".
func validateResource(name, amount string) string {
	match := quantityPattern().FindStringSubmatch(amount)
	switch {
	case name == "cpu":
		if match == nil || !slices.Contains([]string{"", "m"}, match[1]) {
			return `give a number of cores, such as 2, 0.5 or "500m"`
		}
	case name == "memory" || name == "ephemeral-storage" || strings.HasPrefix(name, "hugepages-"):
		if match == nil || match[1] == "" || match[1] == "m" {
			return `give a size with its unit, such as "512Mi" or "4Gi"`
		}
	case !strings.Contains(name, "/"):
		return `the resources are cpu, memory, "ephemeral-storage", and a vendor's such as "nvidia.com/gpu"`
	case match == nil || strings.ContainsAny(amount, ".m"):
		return "give an integer"
	}
	return ""
}
