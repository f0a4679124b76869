//go:build linux

package conformance

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"

	"github.com/hashicorp/go-hclog"
)

// addTemporal starts a server, which the store's runs and workers then use.
func (s *modelStore) addTemporal() client.Client {
	address := serve(s.t, "temporal", func(port string) []string {
		return []string{"server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port, "--log-level", "error"}
	})
	s.env = append(s.env, "PIPELINE_TEMPORAL="+address)
	var c client.Client
	eventually(s.t, "Temporal has its namespace", func() bool {
		var err error
		if c, err = client.Dial(client.Options{HostPort: address, Logger: log.Logger(hclog.NewNullLogger())}); err == nil {
			_, err = c.CountWorkflow(s.t.Context(), &workflowservice.CountWorkflowExecutionsRequest{})
		}
		return err == nil
	})
	s.t.Cleanup(c.Close)
	return c
}

func (s *modelStore) addWorker(env ...string) *exec.Cmd {
	cmd := s.command("worker")
	cmd.Env = append(env, cmd.Env...)
	return background(s.t, cmd)
}

// histories returns all that every workflow's history holds, decompressed, and the longest's length.
func histories(t *testing.T, c client.Client) (text string, longest int) {
	var all strings.Builder
	for _, w := range must(c.ListWorkflow(t.Context(), &workflowservice.ListWorkflowExecutionsRequest{}))(t).GetExecutions() {
		events := c.GetWorkflowHistory(t.Context(), w.GetExecution().GetWorkflowId(), w.GetExecution().GetRunId(), false, 0)
		for events.HasNext() {
			event := must(events.Next())(t)
			longest = max(longest, int(event.GetEventId()))
			all.WriteString(event.String())
			for _, payload := range event.GetActivityTaskCompletedEventAttributes().GetResult().GetPayloads() {
				if r, err := gzip.NewReader(bytes.NewReader(payload.GetData())); err == nil {
					all.Write(must(io.ReadAll(r))(t))
				}
			}
		}
	}
	return all.String(), longest
}

func TestTemporalWithALostWorker(t *testing.T) {
	models := scaled(1500, 60)
	local, s := newModelStore(t, toCaffe), newModelStore(t, strings.Replace(toCaffe, "out/", "${env:OUT}/", 1))
	for _, store := range []*modelStore{local, s} {
		for i := range models {
			store.addModel(fmt.Sprintf("models/%d/m%d", i%5, i), i)
		}
		store.write("models/0/m0.prototxt", []byte("layer {"))
	}
	local.run(3).want(t, models-1, 0, 1)
	c := s.addTemporal()
	killed, frozen := s.addWorker("OUT=only-workers-know"), s.addWorker("OUT=only-workers-know")
	s.addWorker("OUT=only-workers-know")
	t.Run("", func(t *testing.T) {
		t.Run("run", func(t *testing.T) {
			t.Parallel()
			run := *s
			run.t = t
			run.run(3).want(t, models-1, 0, 1)
		})
		t.Run("failures", func(t *testing.T) {
			t.Parallel()
			eventually(t, "the run is under way", func() bool {
				return len(must(filepath.Glob(s.path("only-workers-know/*/*.prototxt")))(t)) > models/10
			})
			noError(t, killed.Process.Kill())
			noError(t, frozen.Process.Signal(syscall.SIGSTOP))
		})
	})
	// The frozen worker comes back to find newer outputs, which it must leave alone.
	for _, store := range []*modelStore{local, s} {
		for i := 1; i < models; i++ {
			store.addModel(fmt.Sprintf("models/%d/m%d", i%5, i), -i)
		}
		store.run(3).want(t, models-1, 0, 1)
	}
	noError(t, frozen.Process.Signal(syscall.SIGCONT))
	noError(t, frozen.Process.Signal(syscall.SIGTERM))
	noError(t, frozen.Wait())
	if !maps.Equal(s.tree("only-workers-know"), local.tree("out")) {
		t.Error("the outputs differ from a local run's")
	}
	// It may have been writing records, which costs those jobs another run.
	if r := s.run(3); r.Failed != 1 || r.Skipped < models/2 {
		t.Errorf("after the worker's return: %.3000s", r.text)
	}
	if text, _ := histories(t, c); strings.Contains(text, "only-workers-know") || !strings.Contains(text, "${env:OUT}/1/m1.prototxt") {
		t.Error("the history holds a variable's value, or no outcomes")
	}
	s.write("pipeline.yaml", []byte("input: models/*.none\nstages: [valdate]\n"))
	if r := s.run(2); !strings.Contains(r.text, `pipeline.yaml:2:10: error: there is no stage "valdate"`) {
		t.Errorf("a mistake gives: %s", r.text)
	}
}

func TestTemporalScheduleOnObjectStorage(t *testing.T) {
	const pipeline = "input: s3://store/*.prototxt\nschedule: %q\nreport: s3://store/report.json\n" +
		"stages:\n  - encode: {path: \"s3://store/out/${name}.onnx\"}\n"
	s := newModelStore(t, "")
	b := s.addBucket()
	b.put("a.prototxt", s.prototxt)
	b.put("a.caffemodel", s.weights)
	c := s.addTemporal()
	s.addWorker()
	for _, schedule := range []string{"CRON_TZ=Europe/Oslo 0 2 * * *", "@every 2s"} {
		s.write("pipeline.yaml", fmt.Appendf(nil, pipeline, schedule))
		if output, err := s.command("schedule", "pipeline.yaml").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, output)
		}
	}
	eventually(t, "a scheduled run skips the job", func() bool {
		var r batchReport
		return json.Unmarshal([]byte(b.tree("report.json")[""]), &r) == nil && r.Skipped == 1
	})
	schedules := must(c.WorkflowService().ListSchedules(t.Context(), &workflowservice.ListSchedulesRequest{Namespace: "default"}))(t)
	if len(schedules.GetSchedules()) != 1 || len(b.tree("out/")) != 1 {
		t.Errorf("%d schedules wrote %d objects", len(schedules.GetSchedules()), len(b.tree("out/")))
	}
}

func TestTemporalWithManyTinyInputs(t *testing.T) {
	count := scaled(100_000, 300)
	s := newModelStore(t, rewriteONNX)
	s.addTinyModels(count)
	c := s.addTemporal()
	s.addWorker()
	s.addWorker()
	r := s.run(0)
	r.want(t, count, 0, 0)
	_, longest := histories(t, c)
	t.Logf("%d inputs: %.1f s; the longest history has %d events", count, r.Seconds, longest)
	if entries := must(os.ReadDir(s.path("out")))(t); len(entries) != count+1 || longest > 10_000 {
		t.Errorf("%d entries in the output folder, %d events", len(entries), longest)
	}
}
