// Package cluster owns a pipeline's run on Temporal. One activity writes a manifest to shared
// storage, and others each run one part of it with the engine of a local batch. The history holds
// only the pipeline's text, the numbers of parts, and compressed outcomes.
package cluster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/go-hclog"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/envconfig"

	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/sdk/diag"
)

// Cluster is a connection to Temporal.
type Cluster struct {
	client client.Client
	queue  string
}

// Dial connects to the server that the settings name. The namespace, TLS and API key come from
// Temporal's own variables and configuration file.
func Dial(ctx context.Context, settings config.Settings, log hclog.Logger) (*Cluster, error) {
	options, err := envconfig.LoadDefaultClientOptions()
	if err != nil {
		return nil, diag.Errorf("temporal.config", "%v", err)
	}
	options.HostPort, options.Logger = cmp.Or(settings.Temporal, options.HostPort), quiet{log.Named("temporal")}
	if options.HostPort == "" {
		return nil, diag.Errorf("temporal.config", "no Temporal server is named").WithHint("pass --temporal HOST:PORT")
	}
	c, err := client.DialContext(ctx, options)
	if err != nil {
		return nil, diag.Errorf("temporal.connect", "cannot reach Temporal at %s: %v", options.HostPort, err)
	}
	return &Cluster{c, cmp.Or(settings.TaskQueue, os.Getenv("TEMPORAL_TASK_QUEUE"), "pipeline")}, nil
}

// Close ends the connection.
func (c *Cluster) Close() { c.client.Close() }

// quiet keeps the SDK's running commentary for --log-level debug.
type quiet struct{ hclog.Logger }

func (q quiet) Info(message string, args ...any) { q.Debug(message, args...) }

// workflowID is the same for every run of a file, so that Temporal refuses a second one.
func workflowID(pipeline string) string {
	sum := sha256.Sum256([]byte(pipeline))
	return fmt.Sprintf("pipeline-%s-%x", filepath.Base(pipeline), sum[:6])
}
