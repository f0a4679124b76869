package acceptance

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/pipeline/pipeline/sdk/proto/pluginpb"
)

// cancelTries allows for a busy machine, on which a call may end before it hears of its cancellation.
const cancelTries = 3

// cancelEncode cancels the writing of a large model as soon as it has begun.
func (s *Suite) cancelEncode(ctx context.Context) error {
	m, err := s.writableDense(ctx, largeWidth)
	if err != nil {
		return err
	}
	for range cancelTries {
		if stopped, err := s.stopsEarly(ctx, m); stopped || err != nil {
			return skipRefusal(err)
		}
	}
	return errors.New("a cancelled encode wrote on to the end")
}

func (s *Suite) stopsEarly(ctx context.Context, m *model) (bool, error) {
	staging, err := s.newFolder()
	if err != nil {
		return false, err
	}
	defer os.RemoveAll(staging)
	path := filepath.Join(staging, s.outputName(""))
	if err := s.validate(ctx, m, path); err != nil {
		return false, err
	}
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for running.Err() == nil && sizeOf(staging) == 0 {
			time.Sleep(time.Millisecond)
		}
		cancel()
	}()
	_, err = s.call(running, pluginpb.Encode, &pluginpb.Request{Model: m.wire, Path: path})
	if err != nil && running.Err() == nil {
		return false, err
	}
	size := sizeOf(staging)
	if time.Sleep(20 * time.Millisecond); sizeOf(staging) != size {
		return false, errors.New("a cancelled encode went on writing after its call had ended")
	}
	return size < 4*largeWidth*largeWidth, nil
}

// sizeOf sums the sizes of the files in a folder, which may be changing.
func sizeOf(folder string) (size int64) {
	_ = filepath.WalkDir(folder, func(path string, _ fs.DirEntry, _ error) error {
		if info, err := os.Stat(path); err == nil && !info.IsDir() {
			size += info.Size()
		}
		return nil
	})
	return size
}

// cancelDecode cancels a Decode at several moments. Each must fail or give the whole model, and
// must not spoil the next.
func (s *Suite) cancelDecode(ctx context.Context, m *model, path string) error {
	want, err := m.content()
	if err != nil {
		return err
	}
	const never = 24 * time.Hour
	for _, delay := range []time.Duration{0, 100 * time.Microsecond, time.Millisecond, never} {
		running, cancel := context.WithTimeout(ctx, delay)
		again, err := s.decode(running, path)
		cancelled := running.Err() != nil && (isRefusal(err) || errors.Is(err, context.DeadlineExceeded))
		if cancel(); cancelled {
			continue
		}
		if err != nil {
			return err
		}
		if got, err := again.content(); err != nil || got.whole != want.whole {
			return errors.Join(err, errors.New("a decode gave another model when it, or the one before it, was cancelled"))
		}
	}
	return nil
}
