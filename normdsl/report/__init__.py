"""Blocks, HTML, figures' style and terminal tables. Each feature makes its own report from them."""
