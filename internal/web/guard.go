package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard decides who may ask.
type guard struct {
	token   Token
	hosts   []string
	origins http.CrossOriginProtection
}

func newGuard(token Token, hosts []string) *guard {
	g := &guard{token: token, hosts: []string{"localhost"}}
	if name, err := os.Hostname(); err == nil {
		g.hosts = append(g.hosts, hostName(name))
	}
	for _, name := range hosts {
		g.hosts = append(g.hosts, hostName(name))
	}
	return g
}

func hostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}

// screen keeps other web sites from using a visitor's browser against next.
func (g *guard) screen(next http.Handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Cache-Control", "no-store")
		if !g.knowsHost(r.Host) && !g.hasToken(r) {
			return refusef(http.StatusForbidden, "unknown_host", "this peer does not answer to the name %.64q: use its address, or start it with --http-host for that name", r.Host)
		}
		if g.origins.Check(r) != nil || readsFromAnotherSite(r) {
			return refusef(http.StatusForbidden, "cross_origin", "the request comes from another web site: make it from a program, or from the dashboard")
		}
		next.ServeHTTP(w, r)
		return nil
	}
}

// knowsHost stops DNS rebinding, in which a site points its own name at this
// machine. A browser always names a host; some health checkers do not.
func (g *guard) knowsHost(host string) bool {
	name := hostName(host)
	if _, err := netip.ParseAddr(name); err == nil {
		return true
	}
	return host == "" || slices.Contains(g.hosts, name)
}

// readsFromAnotherSite covers the methods that CrossOriginProtection lets
// through. A link to the dashboard still works.
func readsFromAnotherSite(r *http.Request) bool {
	site := r.Header.Get("Sec-Fetch-Site")
	return (site == "cross-site" || site == "same-site") && r.URL.Path != "/"
}

func (g *guard) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	return strings.EqualFold(scheme, "Bearer") && g.token.matches(strings.TrimSpace(token))
}

// authorized lets through only requests that have the token.
func (g *guard) authorized(next handler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if g.token == (Token{}) {
			return refusef(http.StatusForbidden, "no_token", "this needs a token, and the peer has none: start it with --http-token-file")
		}
		if !g.hasToken(r) {
			w.Header().Set("WWW-Authenticate", `Bearer realm="peer"`)
			return refusef(http.StatusUnauthorized, "unauthorized", "the token is missing or wrong: send 'Authorization: Bearer TOKEN' with the content of the peer's --http-token-file")
		}
		return next(w, r)
	}
}

// quota bounds how many requests of one kind are in progress.
type quota struct {
	what   string
	places chan struct{}
}

func newQuota(what string, limit int) quota { return quota{what, make(chan struct{}, limit)} }

func (q quota) enter() error {
	select {
	case q.places <- struct{}{}:
		return nil
	default:
		return refusef(http.StatusTooManyRequests, "limit", "this peer has %d %s, its limit: end some, or ask another peer", cap(q.places), q.what)
	}
}

func (q quota) leave() { <-q.places }
