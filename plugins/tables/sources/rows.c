/* A value for each row. The step defines RESULT, OPERANDS and VALUE_OF_ROW. */

KERNEL(evaluate, OUT(RESULT, rows) OPERANDS) {
    FOR_EACH(row, LEN(rows)) rows[row] = VALUE_OF_ROW;
}
