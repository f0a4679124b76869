package publish

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pipeline/pipeline/core/tempdir"
)

func TestOnlyAFrozenWorkerLosesAFoldersLock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		folder, holder := t.TempDir(), New()
		holder.Owner = "run-1-"
		transaction := holder.Begin()
		defer transaction.Discard()
		output, err := transaction.Stage(filepath.Join(folder, "a"))
		must(t, err)
		wait := func() time.Duration {
			start := time.Now()
			release, err := New().lock(folder)
			must(t, err)
			release()
			return time.Since(start)
		}

		const busy = longestSilence + 2*pulseEvery
		release, err := holder.lock(folder)
		must(t, err)
		time.AfterFunc(busy, release)
		if took := wait(); took < busy || !exists(output.Staging) {
			t.Errorf("a busy holder lost the lock or its staging after %v", took)
		}

		frozen, err := tempdir.TryAcquire(lockPath(folder))
		must(t, err)
		defer frozen.Release()
		must(t, os.WriteFile(lockPath(folder), []byte(holder.Owner+"\n1"), 0o600))
		if took := wait(); took < longestSilence || exists(output.Staging) {
			t.Errorf("a frozen holder was given only %v, or kept its staging", took)
		}
	})
}
