package batch

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/pipeline/pipeline/core/builtin"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/console"
	"github.com/pipeline/pipeline/core/host"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/plugins/caffe"
)

var builtins []host.Builtin

func TestMain(m *testing.M) {
	builtins = builtin.Register(caffe.Format)
	m.Run()
}

// A worker that was given up for lost may wake with jobs in hand, long after others have done them.
func TestAWorkerPublishesNothingOnceItsRunHasEnded(t *testing.T) {
	folder, ctx := t.TempDir(), t.Context()
	check(t, os.CopyFS(folder, os.DirFS("../../examples/models")))
	const text = `{input: tinynet.prototxt, stages: [encode: {path: out/net.prototxt}]}`
	file, err := config.Parse(filepath.Join(folder, "p.yaml"), []byte(text), os.LookupEnv)
	check(t, err)
	b := &Batch{Engine: job.NewEngine(host.Config{Builtins: builtins}), File: file, Console: console.New(io.Discard, "info", "text")}
	defer b.Engine.Close()
	shared, err := b.Share(ctx, "run")
	check(t, err)
	tasks, err := b.tasks(ctx)
	check(t, err)
	for _, want := range []Status{Failed, Done} {
		outcomes := shared.runTasks(ctx, 0, tasks)
		if _, err := os.Stat(filepath.Join(folder, "out", "net.prototxt")); outcomes[0].Status != want || (err == nil) != (want == Done) {
			t.Errorf("the job is %s with %v, not %s; its output: %v", outcomes[0].Status, outcomes[0].Diagnostics, want, err)
		}
		_, _, err = shared.WriteManifest(ctx)
		check(t, err)
	}
}
