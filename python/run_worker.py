"""Started by fp4check to host a contest submission. Running a file puts the package beside it on the path."""

from fp4check._submission import main

main()
