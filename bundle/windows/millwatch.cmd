@echo off
rem The millwatch command. Its first run installs millwatch in this folder.
setlocal DisableDelayedExpansion
rem Other programs on this PC may have set these for a Python of their own.
set PYTHONHOME=
set PYTHONPATH=

set PYTHON="%~dp0python@PYTHON@\python.exe"
if exist %PYTHON% goto found
set PYTHON=py -@PYTHON@
%PYTHON% -V >nul 2>&1
if %errorlevel% equ 0 goto found
set PYTHON=python
%PYTHON% -V >nul 2>&1
if %errorlevel% equ 0 goto found
echo Error: Python @PYTHON@ was not found. Extract the whole zip file, if you have not. If this bundle 1>&2
echo has no folder python@PYTHON@, install Python @PYTHON@ for 64-bit Windows, or build a bundle that has it. 1>&2
exit /b 1

:found
%PYTHON% -I -X utf8 "%~dp0install.py"
if %errorlevel% neq 0 exit /b 1
"%~dp0environment\Scripts\python.exe" -P -m millwatch %*
exit /b %errorlevel%
