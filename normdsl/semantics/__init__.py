"""What a norm means, said in English and in the notation of metric temporal logic."""
