package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/pipeline/pipeline/core/batch"
	"github.com/pipeline/pipeline/core/config"
	"github.com/pipeline/pipeline/core/job"
	"github.com/pipeline/pipeline/sdk/diag"
)

func TestALongRunContinuesAsNew(t *testing.T) {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(hclog.NewNullLogger())
	for _, c := range []struct{ start, parts, finishes int64 }{{0, partsPerHistory, 0}, {partsPerHistory, 7, 1}} {
		var parts, finishes atomic.Int64
		env := suite.NewTestWorkflowEnvironment()
		env.RegisterWorkflowWithOptions(runWorkflow, workflow.RegisterOptions{Name: workflowName})
		for name, count := range map[string]*atomic.Int64{partName: &parts, finishName: &finishes} {
			env.RegisterActivityWithOptions(func(context.Context, run) error {
				count.Add(1)
				return nil
			}, activity.RegisterOptions{Name: name})
		}
		env.ExecuteWorkflow(workflowName, run{ID: "first", Plan: planned{Parts: partsPerHistory + 7}, Part: int(c.start)})
		_, continued := errors.AsType[*workflow.ContinueAsNewError](env.GetWorkflowError())
		if parts.Load() != c.parts || finishes.Load() != c.finishes || continued != (c.finishes == 0) {
			t.Errorf("from part %d: %d parts, %d finishes, error %v", c.start, parts.Load(), finishes.Load(), env.GetWorkflowError())
		}
	}
}

func TestHugeOutcomesFitAndStillFail(t *testing.T) {
	outcome := &batch.Outcome{Status: batch.Failed, Result: &job.Result{}}
	for range 5000 {
		outcome.Diagnostics = append(outcome.Diagnostics, diag.Warningf("w", "%s", randomText(20)))
	}
	outcome.Fail("decode", errors.New("the cause"))
	packed, err := pack([]*batch.Outcome{outcome})
	if err != nil || len(packed) > maxPacked {
		t.Fatalf("%d bytes, error %v", len(packed), err)
	}
	if back, err := unpack(packed); err != nil || back[0].Diagnostics[0].Message != "the cause" {
		t.Errorf("the cause is lost; error %v", err)
	}
}

func randomText(words int) (text string) {
	for range words {
		text += rand.Text()
	}
	return text
}

func TestVariablesStayOutOfTheHistory(t *testing.T) {
	t.Setenv("ROOT", "/mnt/secret/")
	t.Setenv("DEEP", "/mnt/secret/deep")
	v := &variables{}
	v.learn("${env:ROOT} ${env:DEEP} ${env:UNSET}")
	const text, hidden = "/mnt/secret/a and /mnt/secret/deep/b", "${env:ROOT}/a and ${env:DEEP}/b"
	if got := v.hide().Replace(text); got != hidden || v.show().Replace(got) != text {
		t.Errorf("got %q, then %q", got, v.show().Replace(got))
	}
}

func TestVariablesAreHiddenAsPathsHoldThem(t *testing.T) {
	for value, text := range map[string]string{
		"../secret":         "/home/secret/a",
		"/mnt//secret/.":    "/mnt/secret/a",
		"s3://secret/":      "s3://secret/a",
		"https://x//secret": `the option is "https://x//secret"`,
		"./././":            "/home/a",
	} {
		t.Setenv("X", value)
		v := &variables{}
		v.lookup("X")
		want := strings.Count(value, "secret")
		if got := v.hide().Replace(text); strings.Contains(got, "secret") || strings.Count(got, "${env:X}") != want {
			t.Errorf("%s: got %q", value, got)
		}
	}
}

func TestFlagsReachTheWorkers(t *testing.T) {
	given := config.Settings{Jobs: 3, Force: true, Timeout: 5, State: "/state"}
	if got := newRun(&config.File{}, given).apply(config.Settings{Jobs: 8, Timeout: 9}); got != given {
		t.Errorf("got %+v", got)
	}
}
