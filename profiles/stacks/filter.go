package stacks

import "hash/maphash"

// nameFilter is a Bloom filter of a stack's function names and their prefixes. Diagnosis tests thousands of stacks
// for dozens of names each, and nearly every result is negative.
type nameFilter struct{ prefixes, names bitSet }

type bitSet [8]uint64

// prefixLengths reach past "runtime." and "net/http.", and past the longer import paths of the standard library.
var prefixLengths = [...]int{20, 12, 4}

var filterSeed = maphash.MakeSeed()

func (f *nameFilter) addName(function string) {
	f.names.addBit(function)
	for _, length := range prefixLengths {
		if len(function) >= length {
			f.prefixes.addBit(function[:length])
		}
	}
}

func (f *nameFilter) mayContainName(function string) bool { return f.names.mayContain(function) }

func (f *nameFilter) mayContainPrefix(prefix string) bool {
	for _, length := range prefixLengths {
		if len(prefix) >= length {
			return f.prefixes.mayContain(prefix[:length])
		}
	}
	return true
}

func (b *bitSet) addBit(text string) {
	word, mask := locateBit(text)
	b[word] |= mask
}

func (b *bitSet) mayContain(text string) bool {
	word, mask := locateBit(text)
	return b[word]&mask != 0
}

func locateBit(text string) (word int, mask uint64) {
	hash := maphash.String(filterSeed, text)
	return int(hash >> 61), 1 << (hash & 63)
}
