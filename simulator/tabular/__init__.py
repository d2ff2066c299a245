"""Read tables as people save them: text, spreadsheets, and the files of other programs."""
