#define TILE 70016
#pragma push_macro("TILE")
#undef TILE
#define TILE 70064
#pragma pop_macro("TILE")
__global__ void tile(int* p) { *p = TILE; }
