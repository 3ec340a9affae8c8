package agent

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/json"
	"log/slog"
	"net/http"
	"strings"
)

// maxWriteBytes allows several hundred knobs in one change.
const maxWriteBytes = 64 << 10

// ServeHTTP routes by the path's last element, so that it works under any prefix, stripped or not.
func (a *Agent) ServeHTTP(w http.ResponseWriter, r *http.Request) { a.workbenchAgentServe(w, r) }

func (a *Agent) workbenchAgentServe(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	switch action := r.URL.Path[strings.LastIndexByte(r.URL.Path, '/')+1:]; action {
	case "", "workbench":
		if requireMethod(w, r, http.MethodGet) {
			writeJSON(w, http.StatusOK, a.Report())
		}
	case "wall":
		if requireMethod(w, r, http.MethodGet) {
			serveWall(w, r)
		}
	case "heap":
		a.serveHeap(w, r)
	case "set", "keep", "undo":
		if requireMethod(w, r, http.MethodPost) {
			a.serveWrite(w, r, action)
		}
	default:
		http.NotFound(w, r)
	}
}

func requireMethod(w http.ResponseWriter, r *http.Request, method string) bool {
	if r.Method != method {
		w.Header().Set("Allow", method)
		http.Error(w, "method must be "+method, http.StatusMethodNotAllowed)
	}
	return r.Method == method
}

func (a *Agent) serveWrite(w http.ResponseWriter, r *http.Request, action string) {
	reply := Reply{Protocol: Protocol, Refusal: a.authorizeWrite(r)}
	if reply.Refusal == nil {
		reply.Change, reply.Refusal = a.applyWrite(action,
			json.NewDecoder(http.MaxBytesReader(w, r.Body, maxWriteBytes)))
	}
	if reply.Refusal != nil {
		a.writeRefusal(w, r, action, reply)
		return
	}
	writeJSON(w, http.StatusOK, &reply)
}

func (a *Agent) writeRefusal(w http.ResponseWriter, r *http.Request, action string, reply Reply) {
	refusal := reply.Refusal
	a.changeLog.getLogger().LogAttrs(r.Context(), slog.LevelWarn, "workbench agent: write refused",
		slog.String("action", action), slog.String("code", string(refusal.Code)),
		slog.String("reason", refusal.Reason), slog.String("remote", r.RemoteAddr))
	writeJSON(w, refusal.httpStatus(), &reply)
}

// authorizeWrite compares hashes, so that not even the token's length shows in the time taken.
func (a *Agent) authorizeWrite(r *http.Request) *Refusal {
	if a.tokenHash == nil {
		return newRefusal(ReadOnly, "the agent is read-only: the service has not set agent.Options.WriteToken")
	}
	presentedHash := sha256.Sum256([]byte(r.Header.Get(TokenHeader)))
	if subtle.ConstantTimeCompare(presentedHash[:], a.tokenHash[:]) != 1 {
		return newRefusal(BadToken, "the write token is missing or incorrect")
	}
	return nil
}

func (a *Agent) applyWrite(action string, body *json.Decoder) (*Change, *Refusal) {
	if action == "set" {
		var p Proposal
		err := body.Decode(&p)
		if refusal := checkEnvelope(err, p.Protocol, p.ID, p.Operator); refusal != nil {
			return nil, refusal
		}
		return a.changeLog.handleProposal(p, a.measureProcess())
	}
	var d Decision
	err := body.Decode(&d)
	if refusal := checkEnvelope(err, d.Protocol, d.ID, d.Operator); refusal != nil {
		return nil, refusal
	}
	if action == "keep" {
		return a.changeLog.applyDecision(d, Kept)
	}
	return a.changeLog.applyDecision(d, Undone)
}

func checkEnvelope(decodeErr error, protocol int, id, operator string) *Refusal {
	switch {
	case decodeErr != nil:
		return newRefusal(Malformed, "decode request: %v", decodeErr)
	case protocol != Protocol:
		return newRefusal(Malformed, "request uses protocol %d, but this agent supports %d", protocol, Protocol)
	case !isValidLabel(id) || !isValidLabel(operator):
		return newRefusal(Malformed, "a change needs an id and an operator, each of 1 to %d printable characters",
			maxLabelLength)
	}
	return nil
}

// httpStatus is never 5xx, which proxies retry and services count as their own errors.
func (r *Refusal) httpStatus() int {
	switch r.Code {
	case ReadOnly, BadToken:
		return http.StatusForbidden
	case Malformed:
		return http.StatusBadRequest
	case Unknown:
		return http.StatusNotFound
	case Stale, Held, ReusedID, Ended:
		return http.StatusConflict
	default:
		return http.StatusUnprocessableEntity
	}
}

func writeJSON[T Report | Reply | HeapEstimate](w http.ResponseWriter, status int, body *T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // every number is finite, so this fails only if the client has disconnected
}
