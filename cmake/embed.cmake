# Writes a file's bytes as a C initialiser list, generated/NAME, so that it can be built in.
function(embed_file source name)
  file(READ ${source} hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name} CONTENT "${bytes}0\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
endfunction()

foreach(chip 910b1 910b2 910b3 910b4)
  embed_file(${PROJECT_SOURCE_DIR}/models/chips/${chip}.yaml ${chip}.yaml.inc)
endforeach()

foreach(asset style.css charts.js timeline.js run.js sweep.js)
  embed_file(${PROJECT_SOURCE_DIR}/sim/report/page/${asset} ${asset}.inc)
endforeach()
