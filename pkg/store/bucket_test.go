package store_test

import (
	"errors"
	"sync"
	"testing"

	"github.com/slipway-mcp/slipway/pkg/store"
	"github.com/slipway-mcp/slipway/pkg/store/storetest"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyCompareAndSetDecides(t *testing.T) {
	names, ctx := storetest.New(t).Store.Names, t.Context()
	revision, err := names.Swap(ctx, "k", "", 0)
	must(t, err)
	var wg sync.WaitGroup
	for range 10 {
		wg.Go(func() {
			if _, err := names.Update(ctx, "k", func(s *string) error { *s += "x"; return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	for _, stale := range []uint64{0, revision} {
		if _, err := names.Swap(ctx, "k", "stale", stale); !errors.Is(err, store.ErrConflict) {
			t.Errorf("swapping at revision %d gave %v", stale, err)
		}
	}
	if got, _, err := names.Get(ctx, "k"); got != "xxxxxxxxxx" {
		t.Errorf("ten updates left %q, %v", got, err)
	}
	must(t, names.Delete(ctx, "k"))
	for _, key := range []string{"k", "never", "", "a b", ">", "*"} {
		if _, _, err := names.Get(ctx, key); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("getting %q gave %v", key, err)
		}
	}
	_, err = names.Swap(ctx, "k", "a deleted key can be claimed again", 0)
	must(t, err)
}

func TestListGivesTheLiveRecordsThatMatch(t *testing.T) {
	names, ctx := storetest.New(t).Store.Names, t.Context()
	if got, err := names.List(ctx, ">"); len(got) != 0 || err != nil {
		t.Errorf("an empty bucket lists %v, %v", got, err)
	}
	for _, key := range []string{"a.1", "a.2", "a.3", "b.1", "a.1"} {
		must(t, names.Put(ctx, key, key))
	}
	must(t, names.Delete(ctx, "a.2"))
	if got, err := names.List(ctx, "a.*"); len(got) != 2 || got[0].Value != "a.3" || got[1].Value != "a.1" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestMirrorFollowsItsBucket(t *testing.T) {
	names, ctx := storetest.New(t).Store.Names, t.Context()
	must(t, names.Put(ctx, "old", "1"))
	changes := make(chan store.Entry[string], 3)
	mirror := store.NewMirror(names, func(e store.Entry[string]) { changes <- e })
	storetest.Run(t, mirror.Run)
	<-mirror.Ready()
	if got := mirror.Peek("old"); got == nil || got.Value != "1" {
		t.Fatalf("a ready mirror has %v", got)
	}
	must(t, names.Put(ctx, "new", "2"), names.Delete(ctx, "old"))
	if a, b, c := <-changes, <-changes, <-changes; a.Key != "old" || b.Value != "2" || !c.Deleted {
		t.Errorf("heard of %v, %v, %v", a, b, c)
	}
	if _, err := mirror.Get(ctx, "old", 0); !errors.Is(err, store.ErrNotFound) || len(mirror.All()) != 1 {
		t.Errorf("a deleted record gave %v, among %d", err, len(mirror.All()))
	}
}

func TestLaggingMirrorCatchesUpOnlyWhenAsked(t *testing.T) {
	names, ctx := storetest.New(t).Store.Names, t.Context()
	mirror := store.NewMirror(names, nil)
	first, err := names.Swap(ctx, "k", "1", 0)
	_, getErr := mirror.Get(ctx, "k", 0)
	second, swapErr := names.Swap(ctx, "k", "2", first)
	must(t, err, getErr, swapErr)
	for _, revision := range []uint64{first, second} {
		if got, err := mirror.Get(ctx, "k", revision); err != nil || got.Revision != revision {
			t.Errorf("revision %d gave %v, %v", revision, got, err)
		}
	}
}
