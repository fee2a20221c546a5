#include <gmock/gmock.h>

#include "harness/shape_text.hpp"
#include "reference/errors.hpp"

namespace fp4check {
namespace {

TEST(ShapeList, ReadsTheSameFromEveryWayOfSavingIt) {
  for (const std::string_view text : {
           "128,4096,1\n7,33,2",
           "\xEF\xBB\xBFM,K,L\r\n128,4096,1\r\n\r\n7,33,2\r\n,,\r\n",
           "Shapes of 2026;;\nsep=;\nL; K; M\n1; 4.096; 128,0\n2; 33; 7\n",
           "Exported 25 12 2026\nname,m,k,l,note\n\"up, big\",128,\"4,096\",1,\ndown,7.00,33,2\n",
           "Tests\nm: 128; k: 4096; l: 1; seed: 1111\n# odd\nK: 33; M: 7; L: 2;\n",
           "m=128, k=4096\nm=7, k=33, l=2",
           "128x4096x1\n7 X 33 X 2\n128x4096x1\n",
           "m\tk\tl\n128\t4096\t1\nm\tk\tl\n7\t33\t2",
           "| m | k | l |\n|---|---|---|\n| 128 | 4096 | 1 |\n| 7 | 33 | 2 |",
           "# l,k,m\n1.0e+00,4.096e+03,1.28e+02\n2,33,7",
           "  128  4096  1\n  7    33    2",
       }) {
    EXPECT_THAT(parse_shape_list(text, "list"), ::testing::ElementsAre(Shape{128, 4096, 1}, Shape{7, 33, 2})) << text;
  }
}

TEST(ShapeList, NamesTheLineAndTheCause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<std::string_view, std::string_view>>{
           {"m: 1; k: 2; ll: 3", "list:1: 'll' is not known here; the nearest is l"},
           {"m,k,batch\n1,2,3", "list:1: there is no column l; if 'batch' is that"},
           {"m;k;l\n\n4.000;16;1", "list:3: '4.000' could be 4 or 4000"},
           {"128,abc,1\n1,2,3", "list:1: 'abc' is not a whole number"},
           {"m,k,l\n1,2", "list:2: '' is not a whole number"},
           {"m,k,l\n4,096,256,1", "list:2: it has more cells than the header"},
           {"m,k,l\n#REF!,2,3\n1,2,3", "list:2: '#ref!' is not a whole number"},
           {"128,256", "three numbers"},
           {"m,k,l\n1,2.5,1", "not a whole number"},
           {"1,99999999999999999999,1", "1048576"},
           {"m,k,l\n", "holds no shape"},
       }) {
    EXPECT_THAT([list = text] { (void)parse_shape_list(list, "list"); },
                ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(cause)))
        << text;
  }
}

}  // namespace
}  // namespace fp4check
