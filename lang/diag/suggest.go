package diag

import "strings"

// FindClosest returns the candidate that name most likely misspells, or "".
func FindClosest(name string, candidates []string) string {
	const maxNameLength = 100 // A longer name is unlikely to be a typo.
	nameRunes := []rune(strings.ToLower(name))
	best, bestDistance := "", max(1, (len(nameRunes)+1)/3)+1
	for _, candidate := range candidates {
		if candidate == name || len(nameRunes) > maxNameLength || len(candidate) > 4*maxNameLength {
			continue
		}
		candidateRunes := []rune(strings.ToLower(candidate))
		if max(len(nameRunes)-len(candidateRunes), len(candidateRunes)-len(nameRunes)) > bestDistance {
			continue
		}
		distance := editDistance(nameRunes, candidateRunes)
		if distance >= max(len(nameRunes), len(candidateRunes)) {
			continue
		}
		if distance < bestDistance || distance == bestDistance && candidate < best {
			best = candidate
			bestDistance = distance
		}
	}
	return best
}

// editDistance counts insertions, deletions, substitutions and transpositions of adjacent runes.
func editDistance(a, b []rune) int {
	secondPreviousRow, previousRow, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		secondPreviousRow, previousRow, row = previousRow, row, secondPreviousRow
		row[0] = i + 1
		for j := range b {
			substitutionCost := previousRow[j]
			if a[i] != b[j] {
				substitutionCost++
			}
			row[j+1] = min(substitutionCost, previousRow[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], secondPreviousRow[j-1]+1)
			}
		}
	}
	return row[len(b)]
}

// Suggest adds "did you mean" and its fix to d if a candidate is close to
// name, which d's span covers, perhaps in quotes. It reports whether one was.
func (d *Diagnostic) Suggest(name string, candidates []string) bool {
	closest := FindClosest(name, candidates)
	if closest == "" {
		return false
	}
	d.Helpf("did you mean `%s`?", closest)
	if spanText := d.Span.Text(); strings.Trim(spanText, `"'`) == name {
		d.ProposeFix(strings.Replace(spanText, name, closest, 1))
	}
	return true
}
