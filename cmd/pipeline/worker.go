package main

import (
	"github.com/spf13/cobra"

	"github.com/pipeline/pipeline/core/cluster"
	"github.com/pipeline/pipeline/core/config"
)

func (a *app) workerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "worker --temporal ADDRESS",
		Short:   "Run the jobs that a Temporal server hands out, until stopped",
		Example: "  pipeline worker --temporal localhost:7233",
		Args:    arguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.configure(cmd, nil); err != nil {
				return err
			}
			return a.withCluster(cmd, func(c *cluster.Cluster, given config.Settings) error {
				return c.Serve(cmd.Context(), cluster.Worker{Builtins: a.builtins, Console: a.console, Jobs: given.Jobs})
			})
		},
	}
	config.AddFlags(cmd.Flags(), "jobs", "temporal", "task_queue")
	return cmd
}

// withCluster calls use with a connection to Temporal, and with the settings that came from flags
// and variables alone.
func (a *app) withCluster(cmd *cobra.Command, use func(*cluster.Cluster, config.Settings) error) error {
	given, err := config.LoadSettings(nil, cmd.Flags())
	if err != nil {
		return usage(err)
	}
	c, err := cluster.Dial(cmd.Context(), a.settings, a.console.Log)
	if err != nil {
		return usage(err)
	}
	defer c.Close()
	return use(c, given)
}
