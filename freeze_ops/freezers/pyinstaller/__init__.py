"""PyInstaller: hook.py does the work, and staleness.py makes sure that it is run when it must be.

command.py starts PyInstaller for `freeze-ops build`.
"""
