package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	batch "k8s.io/api/batch/v1"
	core "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"

	"dagc/runtime/cluster/protocol"
)

const (
	// taskContainer is the name of the template's container that runs the try.
	taskContainer = "task"
	jobPrefix     = "dagc-"
	// finishedJobTTLSeconds is how long Kubernetes keeps a finished Job that no launcher deletes.
	finishedJobTTLSeconds = 600

	managedLabel    = "app.kubernetes.io/managed-by"
	managedBy       = "dagc-kubernetes"
	queueAnnotation = "dagc/queue"
	nonceAnnotation = "dagc/claim"
	handoffKey      = "handoff"
)

func findTaskContainer(template *core.PodTemplate) (*core.Container, error) {
	containers := template.Template.Spec.Containers
	i := slices.IndexFunc(containers, func(c core.Container) bool { return c.Name == taskContainer })
	if i < 0 {
		return nil, fmt.Errorf("the PodTemplate %s has no container named %s", template.Name, taskContainer)
	}
	return &containers[i], nil
}

// buildJob instantiates template for attempt. The Job is named after the attempt, which prevents duplicates.
func (l *launcher) buildJob(template *core.PodTemplate, attempt, nonce string, launch *protocol.Launch) (*batch.Job, error) {
	task, err := findTaskContainer(template)
	if err != nil {
		return nil, err
	}
	name := jobPrefix + attempt
	task.Image = cmp.Or(launch.Image, task.Image)
	task.TerminationMessagePolicy = core.TerminationMessageFallbackToLogsOnError
	task.Env = append(task.Env,
		core.EnvVar{Name: "DAGC_SERVER", Value: l.servers.URLs()},
		core.EnvVar{Name: "DAGC_PLAIN_HTTP", Value: strconv.FormatBool(l.servers.Plain)},
		core.EnvVar{Name: "DAGC_HANDOFF", ValueFrom: &core.EnvVarSource{
			SecretKeyRef: &core.SecretKeySelector{Name: name, Key: handoffKey},
		}})
	if err := setResources(&task.Resources, launch.Resources); err != nil {
		return nil, err
	}
	template.Template.Spec.RestartPolicy = core.RestartPolicyNever
	return &batch.Job{
		Name: name, Labels: map[string]string{managedLabel: managedBy}, Annotations: map[string]string{
			queueAnnotation: l.member.Status.Queue, nonceAnnotation: nonce, "dagc/dag": launch.Dag, "dagc/run": launch.Run, "dagc/task": launch.Task,
		},
		// dagc handles retries.
		Spec: batch.JobSpec{BackoffLimit: new(int32(0)), TTLSecondsAfterFinished: new(int32(finishedJobTTLSeconds)), Template: template.Template},
	}, nil
}

// setResources sets each of amounts as both the request and the limit. cpu gets a limit only if the template
// has one, since using idle cores is harmless.
func setResources(r *core.ResourceRequirements, amounts map[string]string) error {
	if r.Requests == nil {
		r.Requests = core.ResourceList{}
	}
	if r.Limits == nil {
		r.Limits = core.ResourceList{}
	}
	for text, amount := range amounts {
		name := core.ResourceName(text)
		quantity, err := resource.ParseQuantity(amount)
		if err != nil {
			return fmt.Errorf("`resources` has %q of %s: %w", amount, name, err)
		}
		r.Requests[name] = quantity
		if _, hasLimit := r.Limits[name]; hasLimit || name != core.ResourceCPU {
			r.Limits[name] = quantity
		}
	}
	return nil
}

// buildSecret stores the handoff token in a Secret, so that read access to Jobs and Pods does not expose it.
func buildSecret(job *batch.Job, handoff string) *core.Secret {
	return &core.Secret{
		Name: job.Name, Labels: map[string]string{managedLabel: managedBy}, OwnerReferences: []meta.OwnerReference{
			{APIVersion: batch.SchemeGroupVersion.String(), Kind: "Job", Name: job.Name, UID: job.UID},
		},
		Immutable: new(true), StringData: map[string]string{handoffKey: handoff},
	}
}
