; Names and integer types that PTX cannot spell. The kernel stores five i64.
@"table.of-one" = addrspace(1) global i24 -2
@"table.of_one" = addrspace(1) global i48 1099511627776
@WARP_SZ = internal addrspace(1) global i3 3

define i24 @"2nd.hälfte"(i24 %x) noinline {
  %known = load volatile i24, ptr addrspace(1) @"table.of-one"
  %sum = add i24 %x, %known
  ret i24 %sum
}

define ptx_kernel void @"model.forward"(ptr %out, i24 %rgb, i4 %nibble, i48 %address, i96 %wide) {
  %less = call i24 @"2nd.hälfte"(i24 %rgb)
  %a = sext i24 %less to i64
  %b = zext i4 %nibble to i64
  %base = load volatile i48, ptr addrspace(1) @"table.of_one"
  %moved = add i48 %address, %base
  %c = zext i48 %moved to i64
  %top = ashr i96 %wide, 64
  %d = trunc i96 %top to i64
  %small = load volatile i3, ptr addrspace(1) @WARP_SZ
  %e = sext i3 %small to i64
  %1 = insertvalue [5 x i64] poison, i64 %a, 0
  %2 = insertvalue [5 x i64] %1, i64 %b, 1
  %3 = insertvalue [5 x i64] %2, i64 %c, 2
  %4 = insertvalue [5 x i64] %3, i64 %d, 3
  %5 = insertvalue [5 x i64] %4, i64 %e, 4
  store [5 x i64] %5, ptr %out
  ret void
}
