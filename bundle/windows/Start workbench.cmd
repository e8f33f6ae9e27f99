@echo off
rem Double-click this file to open the workbench, or drop a folder of recordings on it.
setlocal DisableDelayedExpansion
title millwatch workbench
if exist "%~dp0millwatch.cmd" goto extracted
echo Error: This file is still inside the zip file. Right-click the zip file, choose Extract All,
echo and then double-click "Start workbench" in the folder that this makes.
goto failed

:extracted
set "FOLDER=%~1"
if not defined FOLDER set "FOLDER=%USERPROFILE%\millwatch-data\machine-1"
echo Starting the workbench.
echo Keep this window open while you work. Press Ctrl-C here to stop.
rem The doubled signs keep a per cent sign in a name. The dot keeps a last backslash from hiding the quote.
call "%~dp0millwatch.cmd" workbench "%%FOLDER%%\."
if %errorlevel% equ 0 exit /b 0

:failed
pause
exit /b 1
