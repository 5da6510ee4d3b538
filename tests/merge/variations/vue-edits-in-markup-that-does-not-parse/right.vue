<template>
  <p>Boats < piers</p>
  <p
    id="a"
    class="d"
  >Boat</p>
</template>
