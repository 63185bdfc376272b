# Copies the object FROM to TO, where only the symbols KEEP are global.

# objcopy makes a "unique" symbol local only once it is weak. Abseil's Cord is absent and never called.
execute_process(COMMAND ${NM} ${FROM} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL " (u |U _ZNK?4absl[^\n]*Cord)[^\n]+" weak "${listing}")
list(TRANSFORM weak REPLACE "^ . " "--weaken-symbol=")
execute_process(COMMAND ${OBJCOPY} ${weak} ${FROM} ${TO} COMMAND_ERROR_IS_FATAL ANY)
list(TRANSFORM KEEP PREPEND --keep-global-symbol=)
execute_process(COMMAND ${OBJCOPY} ${KEEP} ${TO} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${OBJCOPY} --strip-unneeded ${TO} COMMAND_ERROR_IS_FATAL ANY)
