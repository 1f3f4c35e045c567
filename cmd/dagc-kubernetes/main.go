// Command dagc-kubernetes serves a dagc queue with one Kubernetes Job for each try.
//
// It claims a try and hands it off to the Job's Pod, which fetches the workload and reports the result, so
// this command never receives a task's secrets. It reports only that a Pod did not start or was killed. It
// may be restarted at any time, since it rediscovers its Jobs.
package main

import (
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"dagc/cmd/internal/workerflags"
)

func main() {
	var (
		flags      workerflags.Flags
		kubeconfig string
		namespace  string
		// Usage errors are detected before this is set.
		areFlagsValid bool
	)
	l := &launcher{log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	cmd := &cobra.Command{
		Use: "dagc-kubernetes --server URL", Short: "Serve a dagc queue with one Kubernetes Job for each try",
		Args: cobra.NoArgs, SilenceUsage: true, SilenceErrors: true,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if l.member, err = flags.Member(l.log); err != nil {
				return err
			}
			areFlagsValid = true
			l.servers = &flags.Servers
			if l.api, err = newAPIClient(kubeconfig, namespace); err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGTERM, os.Interrupt)
			defer stop()
			return l.serve(ctx)
		},
	}
	flags.AddFlags(cmd, "kubernetes", 64)
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the kubeconfig `FILE` to use outside a cluster")
	cmd.Flags().StringVar(&namespace, "namespace", "dagc-tasks", "the `NAME` of the namespace for Jobs")
	cmd.Flags().StringVar(&l.template, "template", "dagc-task", "the `NAME` of the PodTemplate, in that namespace, that Jobs are made from")
	cmd.Flags().DurationVar(&l.startTimeout, "start-timeout", 30*time.Minute, "how long a Pod may take to start before its try fails")
	cmd.Flags().DurationVar(&l.pullTimeout, "pull-timeout", 5*time.Minute, "how long Kubernetes may try again to pull an image before the try fails")
	if err := cmd.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "dagc-kubernetes:", err)
		if areFlagsValid {
			os.Exit(1)
		}
		os.Exit(2)
	}
}
