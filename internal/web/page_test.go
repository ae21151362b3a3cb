package web

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/peer/peer"
)

func TestDashboardFollowsRealPeers(t *testing.T) {
	const markup = `<img src=x onerror="document.title=1">`
	b := newBrowser(t)
	ms, ctx := startCluster(t, "ash", "birch", "cedar"), t.Context()
	b.look(1280, 800, "light")
	b.do(chromedp.Navigate(ms[0].url))
	b.shows("#state", "Ready")
	b.shows("#ring", "ash", "birch", "cedar", " ms")
	b.shows("#members", "coordinator", "voter")
	b.shows("#locks", "Nothing is held")

	hold := must(ms[1].Lock(ctx, "printer", peer.Note("quarterly report")))(t)
	go ms[2].Lock(ctx, "printer") //nolint:errcheck // the page shows its success
	must(ms[0].Lock(ctx, markup, peer.Note(markup)))(t)
	must(ms[2].Campaign(ctx, "scheduler", peer.Value("10.0.0.3:80")))(t)
	b.shows("#locks", "printer", "birch", "quarterly report", "1 waiting", markup)
	b.shows("#elections", "scheduler", "cedar", "10.0.0.3:80")
	b.shows("#timeline", "printer", "scheduler", markup)
	b.has("main img", 0)
	check(t, hold.Release())
	b.shows("#lock-count", "0 waiting")
	eventually(t, "the timeline has both holders", func() bool {
		return evaluate[string](b, `[...document.querySelectorAll('[title=printer] + .track .bar')].map((e) => e.title).join()`) == "birch,cedar"
	})
	b.fits("ready")

	ms[2].Close()
	b.shows("#members", "absent")
	ms[1].Close()
	b.shows("#notices", "No quorum")
	b.fits("no-quorum")
	ms[0].Close()
	b.shows("#notices", "lost its peer")
	b.fits("lost")
}

func TestDashboardAsksForTheToken(t *testing.T) {
	b := newBrowser(t)
	alone := startAlone(t)
	b.do(chromedp.Navigate(alone.serving(alone.web, "0.0.0.0").url))
	b.shows("#state", "Token needed")
	b.fits("login")
	b.do(chromedp.SendKeys("#token", "wrong\r"))
	b.shows("#notices", "wrong")
	b.do(chromedp.SendKeys("#token", testToken+"\r"))
	b.shows("#members", "m1")

	b.do(chromedp.Navigate(alone.serving(alone.web, "0.0.0.0").url + "/#token=" + testToken))
	b.shows("#members", "m1")
	if hash := evaluate[string](b, `location.hash`); hash != "" {
		t.Errorf("the address still has %q", hash)
	}
}

// serveCrowd serves the page with made-up reports of 100 members and 1,000 locks.
func serveCrowd(t *testing.T) string {
	status := peer.Status{Name: "node-7", Ready: true, Epoch: 112, Coordinator: "node-80", Absent: []peer.Member{}, Warnings: []string{}}
	for i := range 100 {
		status.Members = append(status.Members, peer.Member{
			Name: fmt.Sprint("node-", i), Address: fmt.Sprintf("192.0.2.%d:7420", i), Voter: i%20 == 0, Self: i == 7, RoundTrip: peer.Seconds(i+9) / 1e5,
		})
	}
	listing := peer.Listing{Elections: []peer.Lock{}}
	history := newStory()
	for i := range 1000 {
		holder := party(status.Members[i%100].Name, i)
		holder.User, holder.Program, holder.Up, holder.Age, holder.Note = "ci", "make", true, peer.Seconds(i*9), strings.Repeat("long ", i%5*i%200)
		lock := peer.Lock{Name: fmt.Sprintf("job/%04d", i), Mode: "exclusive", Holders: []peer.Party{holder}, Waiters: []peer.Party{}}
		if i%300 == 299 {
			lock.Name += strings.Repeat("-long", i/20)
			for _, m := range status.Members {
				lock.Waiters = append(lock.Waiters, party(m.Name, 0))
			}
		}
		listing.Locks = append(listing.Locks, lock)
		for turn := range 5 {
			from := float64(turn*50 + i%37)
			history.held(lock.Name, party(status.Members[(i+turn)%100].Name, turn), from, from+float64(i%43))
		}
	}
	mux := http.NewServeMux()
	mux.Handle("/{$}", handler(servePage))
	mux.Handle("/page/{file}", handler(servePage))
	mux.Handle("/v1/status", fixed(status))
	mux.Handle("/v1/locks", fixed(listing))
	mux.Handle("/v1/timeline", fixed(history.chart(at(290), "")))
	server := httptest.NewServer(newGuard(Token{}, nil).screen(mux))
	t.Cleanup(server.Close)
	return server.URL
}

func fixed[T any](report T) handler {
	return func(w http.ResponseWriter, _ *http.Request) error { return answer(w, http.StatusOK, report) }
}

func TestDashboardWithACrowd(t *testing.T) {
	b := newBrowser(t)
	b.look(1440, 900, "light")
	b.do(chromedp.Navigate(serveCrowd(t)))
	b.shows("#lock-count", "1,000 held · 300 waiting")
	b.shows("#lane-count", "of 1,000")
	b.shows("#members", "node-99")
	b.has("#ring .node", 100)
	b.has("#locks li", 40)
	b.shows("#locks li:first-child", "100 waiting")
	b.fits("crowd")
	background := func() string { return evaluate[string](b, `getComputedStyle(document.body).backgroundColor`) }
	light := background()

	b.look(360, 740, "dark")
	if background() == light {
		t.Error("dark mode looks the same")
	}
	b.fits("crowd-phone")
	b.do(chromedp.Click("#more-locks"))
	b.has("#locks li", 120)
	b.do(chromedp.SendKeys("#search", "JOB/0777"))
	b.has("#locks li", 1)
}
