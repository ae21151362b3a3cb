package web

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// browser is a headless chromium that can reach nothing but loopback.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) *browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI must have a browser: %v", err)
	} else if err != nil {
		t.Skipf("this test needs chromium: %v", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], // which turn background networking off
		chromedp.ExecPath(path), chromedp.NoSandbox, chromedp.DisableGPU,
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-features", "Translate,MediaRouter,DialMediaRouteProvider,OptimizationHints"),
	)
	ctx, stop := chromedp.NewExecAllocator(t.Context(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	console, read := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(read)
		for message, err := range console {
			// A request that fails is the page's to handle. Anything else is its fault.
			if err == nil && message.Source != "network" && (message.IsException() || message.Type == "error") {
				t.Errorf("the page says: %v", message)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); <-read })
	return &browser{t, ctx}
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testLimit)
	defer cancel()
	check(b.t, chromedp.Do(ctx, steps...))
}

func (b *browser) look(width, height int64, scheme string) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}))(b.t)
}

func evaluate[T any](b *browser, format string, args ...any) T {
	b.t.Helper()
	return must(chromedp.Run(b.ctx, chromedp.Evaluate[T](fmt.Sprintf(format, args...))))(b.t)
}

// shows waits until the visible text of an element has each of parts.
func (b *browser) shows(selector string, parts ...string) {
	b.t.Helper()
	deadline := time.Now().Add(testLimit)
	for _, part := range parts {
		for {
			text := evaluate[string](b, `[...document.querySelectorAll(%q)].filter((e) => e.checkVisibility()).map((e) => e.innerText ?? e.textContent).join()`, selector)
			if strings.Contains(text, part) {
				break
			}
			if time.Now().After(deadline) {
				b.t.Fatalf("%s never shows %q: it has %q", selector, part, text)
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
}

func (b *browser) has(selector string, want int) {
	b.t.Helper()
	if got := evaluate[int](b, `document.querySelectorAll(%q).length`, selector); got != want {
		b.t.Errorf("%d elements match %s, want %d", got, selector, want)
	}
}

// fits checks that nothing scrolls sideways. With -artifacts, it keeps a screenshot.
func (b *browser) fits(name string) {
	b.t.Helper()
	if over := evaluate[int](b, `document.documentElement.scrollWidth - innerWidth`); over > 0 {
		b.t.Errorf("%s is %d pixels too wide", name, over)
	}
	picture := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))(b.t)
	check(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+".png"), picture, 0o600))
}
