package publish

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/pipeline/pipeline/core/tempdir"
)

// A folder's lock is freed when its holder dies, but not when it freezes. So a holder with an
// [Publisher.Owner], whose work others can do again, keeps writing that name and the time into the
// lock's file. Once it has been silent for long, a waiter revokes its staging and takes the lock.
const (
	pulseEvery     = time.Second
	longestSilence = 15 * time.Second
	pollEvery      = 5 * time.Millisecond
)

func lockPath(folder string) string { return filepath.Join(folder, HiddenPrefix+"lock") }

// lock waits for a folder's lock.
func (p *Publisher) lock(folder string) (release func(), err error) {
	path := lockPath(folder)
	for last, since := "", time.Now(); ; time.Sleep(pollEvery) {
		lock, err := tempdir.TryAcquire(path)
		if err != nil {
			return nil, err
		} else if lock != nil {
			stop := pulse(path, p.Owner)
			return func() { stop(); lock.Release() }, nil
		}
		sign := readPulse(path)
		if sign != last {
			last, since = sign, time.Now()
		}
		if holder, _, signed := strings.Cut(sign, "\n"); signed && holder != "" && time.Since(since) > longestSilence {
			if err := Revoke(folder, holder); err != nil {
				return nil, err
			}
			if readPulse(path) == sign { // another waiter may have been quicker
				_ = os.Remove(path)
			}
		}
	}
}

func readPulse(path string) string {
	data, _ := os.ReadFile(path) // a holder that cannot be heard is waited for
	return string(data)
}

// pulse signs a held lock's file until stop is called. With no owner, it only wipes a killed holder's name.
func pulse(path, owner string) (stop func()) {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() {
		return func() {} // a link by that name must not lead to another file being wiped
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil || owner == "" {
		_ = f.Close()
		return func() {}
	}
	sign := func() { _, _ = f.WriteAt(fmt.Appendf(nil, "%s\n%d", owner, time.Now().UnixNano()), 0) }
	sign()
	done := make(chan struct{})
	go func() {
		defer f.Close()
		for ticks := time.Tick(pulseEvery); ; sign() {
			select {
			case <-done:
				return
			case <-ticks:
			}
		}
	}()
	return func() { close(done) }
}

// lockFolders locks the areas' folders, in an order that all runs agree on, and completes what
// killed runs left in them.
func (p *Publisher) lockFolders(areas []*area) (unlock func(), err error) {
	var releases []func()
	unlock = func() {
		for _, release := range releases {
			release()
		}
	}
	var folders []string
	for _, a := range areas {
		folders = append(folders, a.folder)
	}
	folders = distinct(folders)
	for i := range folders {
		// Two names for one folder would wait for each other.
		if folders[i], err = filepath.EvalSymlinks(folders[i]); err != nil {
			return unlock, err
		}
	}
	for _, folder := range distinct(folders) {
		release, err := p.lock(folder)
		if err != nil {
			return unlock, err
		}
		releases = append(releases, release)
		if err := sweep(folder); err != nil {
			return unlock, err
		}
	}
	return unlock, nil
}
