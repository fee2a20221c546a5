#include <gmock/gmock.h>

#include "base/errors.hpp"
#include "harness/contract/shape_text.hpp"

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
           "L (batches),K [columns],M (rows)\n1,4096,128\n2,33,7",
           "K (cols) M (rows) L (batch size)\n4096 128 1\n33 7 2",
           "K x M x L\n4096x128x1\n33x7x2",
           "128 × 4096 × 1\n7×33×2",
           "Qwen3-32B shapes (M, K, L)\nSaved 2026-03-05 10:30\n128,4096,1\n7,33,2",
           "layer,m,k,l\ngate|up;x,128,4096,1\n\"two\nlines\",7,33,2",
           "layer;m;k;l\n5\" a,b;128;4096;1\n6\" c;7;33;2",
           "#,k,m,l\n1,4096,128,1\n2,33,7,2",
           "rank,m,k,l\n#1,128,4096,1\n#2,7,33,2",
           "layer,m,k,l\nup,128,4096,1\ndown,7,33,2\nGrand total,135,4129,3",
           "# K = 4096 leaves no tail of M\n128,4096,1\n# rows in and out of a layer\n7,33,2",
           "１２８x４０９６x１\n7x33x2",
           "label,m,k,l\nk=4096,128,4096,1\nodd,7,33,2",
           "m,n,k,l\n128,1,4096,1\n7,1,33,2",
       }) {
    EXPECT_THAT(parse_shape_list(text, "list"), ::testing::ElementsAre(Shape{128, 4096, 1}, Shape{7, 33, 2})) << text;
  }
}

TEST(ShapeList, ReadsTokens) {
  for (const std::string_view text : {"m,N (tokens),k,l\n8,4,32,1", "8x32x1x4", "m: 8; k: 32; n: 4", "n,k,m\n4,32,8"})
    EXPECT_THAT(parse_shape_list(text, "list"), ::testing::ElementsAre(Shape{8, 32, 1, 4})) << text;
}

TEST(ShapeList, ReadsUtf16InEitherOrderOfBytes) {
  std::string little, big;
  for (const char16_t unit : std::u16string_view(u"\uFEFFname\tm\tk\r\n\U0001F600\t7\t33\r\n")) {
    little += {static_cast<char>(unit & 255), static_cast<char>(unit >> 8)};
    big += {static_cast<char>(unit >> 8), static_cast<char>(unit & 255)};
  }
  EXPECT_THAT(parse_shape_list(little, "list"), ::testing::ElementsAre(Shape{7, 33, 1}));
  EXPECT_THAT(parse_shape_list(big, "list"), ::testing::ElementsAre(Shape{7, 33, 1}));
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
           {"experts,n_out,n_in\n8,32,64",
            "list:1: this could be a header, and the columns that are known are m, k, l and n"},
           {"a b c\n8 32 64", "list:1: this could be a header"},
           {"# sizes: k, m, l\n8,32,64", "list:1: this could be a header"},
           {"# depth,height,count\n8,32,64", "list:1: this could be a header"},
           {"m,k (bytes),l\n8,32,1", "list:1: 'k (bytes)' is not understood"},
           {"M (tokens),n,k\n4,8,32", "list:1: 'm (tokens)' is not understood"},
           {"8,32,1\n# k,m,batch\n32,4,1", "list:2: this could be a header"},
           {"Layers\ngate 2x32x1\n8x32x1", "list:2: this could be a shape"},
           {"(2, 32, 1)\n8,32,1", "list:1: "},
           {"up,2,32,1\nname,m,k,l\ndown,8,32,1", "list:1: this could be a shape"},
           {"8x32x1\nup 2x32x1", "list:2: "},
           {"name,m,k,l\na,2,32,1\nb,8,32,1\nSumme,10,64,2", "list:4: this last row is the sum of the others"},
           {"name,m,k,l\na,2,32,1\nb,8,32,1\nAverage,5,32,1", "list:4: this looks like a summary"},
           {"m,k,l,note\n4,096,256,1", "list:2: '096' could be the end of a number"},
           {"layer name m k l seed\nup 2 32 1 7", "list:2: it has fewer cells"},
           {"m,k,l,note\n2,32,1,\"open\n8,32,1,", "list:2: a quote is not closed"},
           {"\xFF\xFE"
            "1",
            "list: this UTF-16 text is damaged"},
       }) {
    EXPECT_THAT([list = text] { (void)parse_shape_list(list, "list"); },
                ::testing::ThrowsMessage<InputError>(::testing::HasSubstr(cause)))
        << text;
  }
}

}  // namespace
}  // namespace fp4check
