package reach

import (
	"encoding/binary"
	"regexp/syntax"
	"slices"
	"unicode"
	"unicode/utf8"
)

// This file finds, for some regular expressions, one text for each combination of them that can match at once.
// For ^/api and \.css$ those are "/", "/api", "/.css" and "/api.css". It runs all of their programs side by side.

// maxSteps bounds one search, whose states can be exponential in number.
const maxSteps = 3_000_000

// A thread is a position in one of the programs.
type thread struct{ program, pc uint32 }

// A state is all that matters of a text that has been read so far.
type state struct {
	text    string
	threads []thread // in order
	matched []uint32 // the programs that match whatever follows, in order
}

type search struct {
	// programs begins with the one that every example must match.
	programs []*syntax.Prog
	// floating are those that may begin anywhere in the text.
	floating []thread
	hasWords bool // some program tests for the edge of a word
	steps    int
}

// examples returns texts that match within, which must be anchored at both ends.
// It reports false if the search was cut short, so that some combination may be missing.
func examples(within string, expressions []string) (texts []string, isComplete bool) {
	s, first := newSearch(append([]string{within}, expressions...))
	queue := []state{first}
	seen, found := map[string]bool{}, map[string]bool{}
	for ; len(queue) > 0 && s.steps < maxSteps; queue = queue[1:] {
		at := queue[0]
		if _, matched := s.follow(at, -1); slices.Contains(matched, 0) && !found[keyOf(nil, matched)] {
			found[keyOf(nil, matched)] = true
			texts = append(texts, at.text)
		}
		for _, r := range s.runesAt(at) {
			next := s.advance(at, r)
			key := keyOf(next.threads, next.matched)
			if s.hasWords && syntax.IsWordChar(r) {
				key += "w"
			}
			if len(next.threads) > 0 && next.threads[0].program == 0 && !seen[key] {
				seen[key] = true
				queue = append(queue, next)
			}
		}
	}
	return texts, len(queue) == 0
}

func newSearch(expressions []string) (*search, state) {
	s, first := &search{}, state{}
	for i, expression := range expressions {
		// Each has been compiled before, or is a quoted literal.
		parsed, _ := syntax.Parse(expression, syntax.Perl)
		program, _ := syntax.Compile(parsed.Simplify())
		start := thread{uint32(i), uint32(program.Start)} //nolint:gosec // indexes
		s.programs, first.threads = append(s.programs, program), append(first.threads, start)
		if program.StartCond()&syntax.EmptyBeginText == 0 {
			s.floating = append(s.floating, start)
		}
		s.hasWords = s.hasWords || slices.ContainsFunc(program.Inst, testsWordEdge)
	}
	return s, first
}

func testsWordEdge(inst syntax.Inst) bool {
	return inst.Op == syntax.InstEmptyWidth && inst.Arg&uint32(syntax.EmptyWordBoundary|syntax.EmptyNoWordBoundary) != 0
}

func (s *search) inst(t thread) *syntax.Inst { return &s.programs[t.program].Inst[t.pc] }

// follow returns the threads that wait for the next rune, which is -1 at the end, and the programs that have matched.
func (s *search) follow(at state, next rune) (waiting []thread, matched []uint32) {
	last := rune(-1)
	if at.text != "" {
		last, _ = utf8.DecodeLastRuneInString(at.text)
	}
	holds := uint32(syntax.EmptyOpContext(last, next))
	matched = slices.Clone(at.matched)
	visited := map[thread]bool{}
	for todo := slices.Clone(at.threads); len(todo) > 0; {
		t := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		if visited[t] {
			continue
		}
		visited[t] = true
		s.steps++
		switch inst := s.inst(t); inst.Op {
		case syntax.InstMatch:
			matched = append(matched, t.program)
		case syntax.InstAlt, syntax.InstAltMatch:
			todo = append(todo, thread{t.program, inst.Out}, thread{t.program, inst.Arg})
		case syntax.InstCapture, syntax.InstNop, syntax.InstEmptyWidth:
			if inst.Op != syntax.InstEmptyWidth || inst.Arg&^holds == 0 {
				todo = append(todo, thread{t.program, inst.Out})
			}
		case syntax.InstFail:
		default:
			waiting = append(waiting, t)
		}
	}
	slices.Sort(matched)
	return waiting, slices.Compact(matched)
}

func (s *search) advance(at state, r rune) state {
	waiting, matched := s.follow(at, r)
	threads := slices.Clone(s.floating)
	for _, t := range waiting {
		if inst := s.inst(t); inst.MatchRune(r) {
			threads = append(threads, thread{t.program, inst.Out})
		}
	}
	threads = slices.DeleteFunc(threads, func(t thread) bool { return slices.Contains(matched, t.program) })
	slices.SortFunc(threads, func(a, b thread) int { return int(a.program) - int(b.program) })
	return state{at.text + string(r), threads, matched}
}

// runesAt returns one rune of each kind that the threads can tell apart. Those that read well come first.
func (s *search) runesAt(at state) (runes []rune) {
	waiting, _ := s.follow(at, 'x')
	candidates := []rune{}
	if s.hasWords {
		others, _ := s.follow(at, '-')
		waiting, candidates = append(waiting, others...), []rune("0:A[_`a{")
	}
	for _, t := range waiting {
		candidates = append(candidates, edgesOf(s.inst(t))...)
	}
	slices.SortFunc(candidates, func(a, b rune) int { return readability(a) - readability(b) })
	seen := map[string]bool{}
	for _, r := range append([]rune("x/"), slices.Compact(candidates)...) {
		s.steps += len(waiting) / 16 // such a test costs much less than a step of follow
		takers := slices.DeleteFunc(slices.Clone(waiting), func(t thread) bool { return !s.inst(t).MatchRune(r) })
		key := keyOf(takers, nil)
		if s.hasWords && syntax.IsWordChar(r) {
			key += "w"
		}
		if utf8.ValidRune(r) && !seen[key] {
			seen[key] = true
			runes = append(runes, r)
		}
	}
	return runes
}

func readability(r rune) int {
	if 'a' <= r && r <= 'z' {
		return int(r) - 'z' - 1
	}
	return int(r)
}

// edgesOf returns the runes at which an instruction begins to match, and those at which it stops.
func edgesOf(inst *syntax.Inst) (edges []rune) {
	if len(inst.Rune) > 1 {
		for span := range slices.Chunk(inst.Rune, 2) {
			edges = append(edges, span[0], span[1]+1)
		}
		return edges
	}
	first := inst.Rune[0]
	edges = []rune{first, first + 1}
	ignoresCase := inst.Arg&uint32(syntax.FoldCase) != 0
	for r := unicode.SimpleFold(first); ignoresCase && r != first; r = unicode.SimpleFold(r) {
		edges = append(edges, r, r+1)
	}
	return edges
}

// keyOf is the same for the same sets.
func keyOf(threads []thread, matched []uint32) string {
	numbers := make([]uint64, 0, len(threads)+len(matched))
	for _, t := range threads {
		numbers = append(numbers, uint64(t.program)<<32|uint64(t.pc))
	}
	for _, program := range matched {
		numbers = append(numbers, 1<<63|uint64(program))
	}
	slices.Sort(numbers)
	var key []byte
	for _, number := range slices.Compact(numbers) {
		key = binary.LittleEndian.AppendUint64(key, number)
	}
	return string(key)
}
