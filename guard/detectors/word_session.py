"""What detectors that tap the models word by word have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar
from uuid import uuid4

from wordfreq import top_n_list

from guard.cache import Cache, Caches
from guard.detectors.base import Detector, Session, TextContext
from guard.policy.verdict import Hit
from guard.text.sentences import Sentence, SentenceSplitter
from guard.text.words import Word, fold, settled_words

_CACHE_BYTES = 64 << 20
_EVERYDAY_WORDS, _EVERYDAY_BATCH, _EVERYDAY_BYTES = 3000, 250, 48 << 20
_WORDS_PER_BATCH = 1024

Features = TypeVar("Features")


class WordSession(Session):
    def __init__(self, detector: Detector, context: TextContext) -> None:
        super().__init__(detector, context)
        self.splitter, self._unread = SentenceSplitter(), ""

    @abstractmethod
    def read(self, words: list[Word], sentences: list[Sentence], is_last: bool) -> list[Hit]:
        """Take the words and the sentences that have just been settled."""

    def feed(self, piece: str) -> list[Hit]:
        if self.context.is_whole:  # one piece behind, so that a short prompt needs one model call and not two
            piece, self._unread = self._unread, piece
        return self.read(*self.splitter.feed(piece), is_last=False) if piece else []

    def close(self) -> list[Hit]:
        return self.read(*self.splitter.feed(self._unread, is_last=True), is_last=True)

    def words_ahead(self, piece: str) -> Iterable[str]:
        if self.context.is_whole:
            return fold(piece)
        return (word.text for word in settled_words(self.splitter.text[self.splitter.settled :] + piece)[0])


class WordFeatures(Generic[Features]):
    """What a detector makes of each word's states. A word is tapped alone, so this holds wherever the word stands."""

    def __init__(self, compute: Callable[[Sequence[str]], list[Features]], size: Callable[[Features], int]) -> None:
        self._compute, self._size = compute, size
        self._everyday: dict[str, Features] = {}
        self._prefix = uuid4().hex  # the cache is shared with other detectors, and with this one's earlier snapshots

    def warm_up(self) -> None:
        """Most of any English text is a few thousand words, so theirs are computed before any request."""
        words = list(dict.fromkeys(fold(" ".join(top_n_list("en", _EVERYDAY_WORDS, "small")))))
        for at in range(0, len(words), _EVERYDAY_BATCH):
            if sum(map(self._size, self._everyday.values())) < _EVERYDAY_BYTES:
                self._everyday |= self.computed(words[at : at + _EVERYDAY_BATCH])

    def computed(self, words: Sequence[str]) -> dict[str, Features]:
        batches = (words[at : at + _WORDS_PER_BATCH] for at in range(0, len(words), _WORDS_PER_BATCH))
        return dict(zip(words, (one for batch in batches for one in self._compute(batch)), strict=True))

    def of(self, *wanted: tuple[Caches, Iterable[str]]) -> dict[str, Features]:
        """Only the words that are neither everyday words nor cached are tapped, all at once."""
        found: dict[str, Features] = {}
        missing: dict[str, list[tuple[Cache[Features], bytes]]] = {}
        for caches, words in wanted:
            cache = caches.named("word_features", _CACHE_BYTES)
            for word in dict.fromkeys(words):
                if word in self._everyday:
                    found[word] = self._everyday[word]
                elif (cached := cache.get(key := cache.key(self._prefix + word))) is not None:
                    found[word] = cached
                else:
                    missing.setdefault(word, []).append((cache, key))
        found |= self.computed([word for word in missing if word not in found])
        for word, places in missing.items():
            for cache, key in places:
                cache.put(key, found[word], self._size(found[word]))
        return found

    def knows(self, caches: Caches, words: Iterable[str]) -> bool:
        cache = caches.named("word_features", _CACHE_BYTES)
        return all(word in self._everyday or cache.get(cache.key(self._prefix + word)) is not None for word in words)

    def prepare(self, feeds: Sequence[tuple[Session, str]]) -> None:
        self.of(*((one.context.caches, one.words_ahead(piece)) for one, piece in feeds if isinstance(one, WordSession)))
