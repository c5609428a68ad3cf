"""What a norm means, said in English and in the notation of metric temporal logic.

- `english` says a whole norm. `speaker` says its formulas in full, and `brief` shortly enough for a title.
- `world_english` says each line of a world.
- `words` and `time_words` have the words for each thing, and `phrases` joins them so that their scope stays plain.
- `latex` sets the tokens of `language.printer` as mathematics.
"""
