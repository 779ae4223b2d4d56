"""PyInstaller. Every private name of its that we use is in this package.

hook.py         what the hooks call
early.py        compiling the known ops beside the analysis
analysis.py     carrying out an Inventory in an analysis
analysis_inputs.py  the scripts, settings and hooks that one was given
search.py       limiting its search for modules to what `prune` keeps
rebuild.py      deciding whether a rebuild needs a new analysis, and doing it without one
code_shape.py   what of a module's code an analysis depends on
staleness.py    making an app with no ops be analysed again once it may have some
private_names.py  checking that what we patch is there
surroundings.py what an analysis rests on
messages.py     speaking in PyInstaller's log, and to `freeze-ops build`
command.py      starting PyInstaller for `freeze-ops build`
folder_layout.py  an executable for each of its programs, and their Python code beside them
same_bytes.py   making it write the same bytes each time
"""
