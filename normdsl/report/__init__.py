"""The parts that every report is made of. Each feature builds its own report from them.

blocks             the data that a page is a list of: text, tables, figures and so on
html, templates/   blocks as one HTML file that needs nothing else
style              the colours and settings of Matplotlib figures
terminal           tables and diagnostics as text
progress           the progress bar
export             files that a command writes where the user asks
"""
