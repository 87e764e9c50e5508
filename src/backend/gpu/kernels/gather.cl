// GATHER, GATHER_ND and EMBEDDING_LOOKUP, with one work item to an element.

KERNEL gather(INPUT(table), INPUT(indices), OUTPUT(output), const struct GatherArguments p) {
  const int at = GLOBAL_ID;
  if (at >= p.items) return;
  int outer = at;
  int from = take_digit(&outer, p.inner);
  const int lookup = take_digit(&outer, p.lookups);
  from += outer * p.outer_step;
  GLOBAL const int* words =
      (GLOBAL const int*)(indices + indices_offset) + lookup * p.depth * p.index_words;
  bool is_inside = true;
  UNROLL for (int axis = 0; axis < kMaxAxes; ++axis) {
    if (axis < p.depth) {
      const int index = words[axis * p.index_words];
      is_inside = is_inside && within(index, p.extent[axis]) &&
                  (p.index_words == 1 || words[axis * 2 + 1] == 0);
      from += is_inside ? index * p.stride[axis] : 0;
    }
  }

  table += table_offset;
  output += output_offset;
  if (p.type == kElementBool) {
    ((GLOBAL unsigned char*)output)[at] = ((GLOBAL const unsigned char*)table)[from];
  } else {
    const int not_a_number = 0x7fc00000;
    ((GLOBAL int*)output)[at] = is_inside ? ((GLOBAL const int*)table)[from] : not_a_number;
  }
}
