"""Results for people and programs. Renderers never compute.

render                       a result in the format asked for
records, csv_cells           a result as plain data, for JSON and CSV
narrative, sections          a result as a document of headings, sentences and tables
terminal, markup             that document as text, Markdown or LaTeX
predictions                  rows with their predictions, in any format
figures, picture, braille    plots, as files and in the terminal
"""
